phpperf_module(profile USES symbol base)
