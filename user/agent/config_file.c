/* The headings and settings of the configuration file. */
#include "agent/config.h"

#include <string.h>

#include "base/buffer.h"
#include "base/ini_file.h"

struct reader {
    struct agent_config *config;
    enum section section;
};

static int read_heading(void *context, const char *name, int line, struct error *error)
{
    struct reader *reader = context;
    for (reader->section = 0; name && reader->section < SECTIONS; reader->section++)
        if (!strcasecmp(name, config_section_name(reader->section))) {
            config_open_section(reader->config, reader->section, line);
            return 0;
        }
    struct buffer known = {0};
    for (enum section section = 0; section < SECTIONS; section++)
        buffer_printf(&known, " [%s]", config_section_name(section));
    error_set(error, "a heading must be one of%s", known.data);
    buffer_free(&known);
    return -EINVAL;
}

static int read_setting(void *context, const char *key, const char *value, int line,
                        struct error *error)
{
    const struct reader *reader = context;
    return config_set(reader->config, reader->section, key, value, line, error);
}

int config_parse(struct agent_config *config, const char *text, size_t size, struct error *error)
{
    static const struct ini_format format = {CONFIG_VERSION, "agent", read_heading, read_setting};
    int line;
    int result =
        ini_file_parse(&format, &(struct reader){.config = config}, text, size, &line, error);
    if (result < 0)
        error_prefix(error, "%s:%d", config->path, line);
    return result;
}
