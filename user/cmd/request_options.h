/* The command line of `requests`. */
#pragma once

#include "cmd/request_files.h"
#include "cmd/sampling.h"
#include "request/choice.h"

struct requests_arguments {
    struct sampling sampling; /* its filters are moved to `choice` */
    char **paths;             /* of files and folders; NULL for a target */
    size_t path_count;
    const char *sampling_option; /* one that was given, and needs a target */
    struct request_choice choice;
    struct request_files files;
    size_t rows;
    bool json;
};

/* Into a zeroed struct. A bad command line ends the program. */
void requests_parse(int argc, char **argv, struct requests_arguments *arguments);
