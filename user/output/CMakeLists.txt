phpperf_module(output USES analysis pprof profile base PACKAGES jansson)
include(web/page.cmake)
phpperf_protobuf(output otlp)
