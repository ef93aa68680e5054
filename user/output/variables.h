/* The variables of one frame, or with NO_FRAME those that were asked for by name. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "symbol/variable.h"

void variables_print(FILE *out, const variable_list *list, size_t frame);
/* As the member "locals" or "variables", if there are any. */
void variables_add_json(json_t *object, const variable_list *list, size_t frame);
