phpperf_module(heap USES base proc php profile symbol)
