phpperf_module(proc USES base)
