/* A file of rules: it is refused with its line, or all that it gives is within the limits. */
#include <stdlib.h>

#include "base/text.h"
#include "rule/rules.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool is_sound(const struct rule *rule)
{
    int count = (int)rule->paths.count;
    bool sound = count <= MAX_RULE_VALUES && rule->shape < SHAPES && rule->dialect < DIALECTS &&
                 rule->pdo_driver < count && rule->curl_handle < count &&
                 rule->unused_object < count &&
                 rule->remember.first + rule->remember.count <= count &&
                 rule->recall.first + rule->recall.count <= count;
    for (int i = 0; sound && i < count; i++)
        sound = rule->paths.paths[i].step_count <= MAX_PATH_STEPS;
    ARRAY_FOR_EACH (part, rule->text)
        sound &= part->type != PART_VALUE || (part->value >= 0 && part->value < count);
    return sound;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct rules rules = {0};
    struct error error;
    if (rules_parse(&rules, "my.rules", (const char *)data, size, &error) == 0) {
        ARRAY_FOR_EACH (function, rules.functions)
            if (!is_sound(rules_get(&rules, function->rule)))
                abort();
    } else if (!text_starts_with(error.text, "my.rules:") || strtol(error.text + 9, NULL, 10) < 1) {
        abort();
    }
    rules_free(&rules);
    return 0;
}
