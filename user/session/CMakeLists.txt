phpperf_module(session USES sampler proc php symbol native profile base PACKAGES jansson)
