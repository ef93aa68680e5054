phpperf_module(native USES symbol proc binfile base PACKAGES libdw libelf)
