/* Puts the browser on the screen. */
#pragma once

#include "tui/browser.h"

/* Scrolls the page so that its selected row shows. */
void draw_browser(struct browser *browser);
/* In lines. */
int draw_table_height(void);
