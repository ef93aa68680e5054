phpperf_module(symbol USES base)
