phpperf_module(variable USES rule php proc symbol base)
