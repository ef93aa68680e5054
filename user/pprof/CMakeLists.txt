phpperf_module(pprof USES profile base PACKAGES libprotobuf-c zlib)
phpperf_protobuf(pprof pprof)
