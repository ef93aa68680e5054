phpperf_module(rule USES symbol base PACKAGES jansson)
phpperf_embed(rule built_in_rules built_in.rules)
phpperf_embed(rule job_rules jobs.rules)
