phpperf_module(session USES sampler proc php symbol profile base PACKAGES jansson)
