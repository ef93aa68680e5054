phpperf_module(analysis USES request profile symbol base)
