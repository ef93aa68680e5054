/* What a rule says besides its functions. */
#pragma once

#include "rule/rules.h"

/* `seen` starts at 0, and has a bit for each setting that the rule has been given. */
int rule_set(struct rule *rule, unsigned *seen, const char *key, const char *text,
             struct error *error);
/* By its kind, before any setting. */
void rule_set_role(struct rule *rule);
/* Whether its function's run is one. */
bool rule_is_request(const struct rule *rule);
