phpperf_module(rebase USES base binfile pprof)
