phpperf_module(output USES profile base PACKAGES jansson)
include(web/page.cmake)
phpperf_protobuf(output otlp)
