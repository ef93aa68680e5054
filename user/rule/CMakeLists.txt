phpperf_module(rule USES base)
