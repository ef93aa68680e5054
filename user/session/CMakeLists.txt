phpperf_module(session USES target request sampler symbol native profile base)
