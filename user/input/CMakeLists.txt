phpperf_module(input USES base profile pprof reqfile PACKAGES jansson)
