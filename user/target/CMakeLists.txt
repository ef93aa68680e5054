phpperf_module(target USES sampler php proc symbol base)
