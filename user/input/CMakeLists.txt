phpperf_module(input USES base profile PACKAGES jansson)
