/* One writer for each format of output.c's table. */
#pragma once

#include "output/output.h"

profile_writer callgrind_write, folded_write, html_write, pprof_write, speedscope_write, svg_write;
