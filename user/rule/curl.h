/* A curl handle's method and URL, from the options that libcurl was given. */
#pragma once

#include "base/buffer.h"
#include "bpf/abi.h"
#include "rule/handles.h"

void curl_take_option(struct handles *handles, const struct curl_record *record);
/* Appends "GET example.com/", less what is not known. */
void curl_append_shape(struct buffer *out, struct handles *handles,
                       const struct sample_header *sample, uint64_t address);
