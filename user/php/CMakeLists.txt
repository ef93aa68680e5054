phpperf_module(php USES base proc binfile PACKAGES libdw libelf jansson)
include(${PROJECT_SOURCE_DIR}/offsets/embed.cmake)
