phpperf_module(profile USES base PACKAGES libprotobuf-c zlib)
phpperf_protobuf(profile pprof)
