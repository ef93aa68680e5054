phpperf_module(session USES target request rule sampler symbol native profile base)
