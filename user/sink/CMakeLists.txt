phpperf_module(sink USES session base)
