phpperf_module(request USES symbol base)
