find_program(PROTOC_C protoc-c REQUIRED)
set(generated ${CMAKE_CURRENT_BINARY_DIR}/pprof.pb-c)
add_custom_command(OUTPUT ${generated}.c ${generated}.h
                   COMMAND ${PROTOC_C} --c_out=${CMAKE_CURRENT_BINARY_DIR} pprof.proto
                   DEPENDS pprof.proto WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})

phpperf_module(profile USES base PACKAGES libprotobuf-c zlib)
target_sources(profile PRIVATE ${generated}.c)
