phpperf_module(session USES target request rule variable sampler symbol native profile base)
