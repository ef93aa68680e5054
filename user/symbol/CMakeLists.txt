phpperf_module(symbol USES proc binfile profile base PACKAGES libdw libelf)
