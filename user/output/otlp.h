/* A profile as the body of an OTLP export request. */
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"

#define OTLP_ID_SIZE 16

/* The labels that OpenTelemetry has a name of its own for, with php_version. */
#define SERVICE_KEY "service_name"
#define HOST_KEY "host"
#define NAMESPACE_KEY "namespace"

/*
 * Like pprof_encode(). The label set `resource` describes them all; an entry's own labels become
 * its sample's attributes, and its trace id and span id a link.
 */
size_t otlp_encode(const struct profile *profile, const struct profile_entry *entries, size_t count,
                   uint32_t resource, const uint8_t id[OTLP_ID_SIZE], struct buffer *gzipped);
