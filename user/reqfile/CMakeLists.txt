phpperf_module(reqfile USES request symbol base PACKAGES libprotobuf-c zlib)
phpperf_protobuf(reqfile chunk)
