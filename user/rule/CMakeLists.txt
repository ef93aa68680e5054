phpperf_module(rule USES symbol base)
phpperf_embed(rule built_in_rules built_in.rules)
