/* A rule's text, with the values that the kernel read put into it. */
#pragma once

#include "rule/rules.h"

struct text_source {
    const struct rule *rule;
    const struct value *const *values; /* by the rule's paths */
    const char *function;              /* its name without its class, or NULL */
    size_t first_part;                 /* of one of the rule's texts */
};

/* Those of the call with this number. One that was not sent is unknown. */
void text_find_values(const struct value *values[MAX_RULE_VALUES], uint32_t number,
                      const struct values_record *record);
/* False if some part cannot be had. `text` then points into `raw`. */
bool text_join(struct buffer *raw, const struct text_source *source, struct raw_text *text);
/* Goes on to the rule's next text, if it has one. */
bool text_next(struct text_source *source);
