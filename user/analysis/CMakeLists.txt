phpperf_module(analysis USES profile symbol base)
