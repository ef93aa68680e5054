phpperf_module(binfile USES base ${CMAKE_DL_LIBS} PACKAGES libelf libdw zlib)
