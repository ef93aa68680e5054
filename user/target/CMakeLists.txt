phpperf_module(target USES sampler rule php proc symbol base)
