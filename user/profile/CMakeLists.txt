phpperf_module(profile USES base)
