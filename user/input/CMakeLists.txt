phpperf_module(input USES base profile pprof PACKAGES jansson)
