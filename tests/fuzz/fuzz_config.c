/* The agent's configuration file: it is taken, or refused with an error that names a line. */
#include <stdint.h>
#include <stdlib.h>

#include "agent/config.h"
#include "base/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static FILE *nowhere;
    if (!nowhere)
        nowhere = fopen("/dev/null", "we");
    struct agent_config *config = config_new("agent.conf");
    struct error error;
    if (config_parse(config, (const char *)data, size, &error) == 0)
        config_print(config, nowhere);
    else if (!text_starts_with(error.text, "agent.conf:"))
        abort();
    config_free(config);
    return 0;
}
