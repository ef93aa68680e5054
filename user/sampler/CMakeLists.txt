phpperf_module(sampler USES proc base PACKAGES libbpf)
add_dependencies(sampler bpf_skeleton)
target_include_directories(sampler SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/bpf)

# The walker again, built for this machine, to read waiting threads from outside.
target_sources(sampler PRIVATE ${WALKER_SOURCES} ${RULE_SOURCES} ${VARIABLE_SOURCES})
target_compile_definitions(sampler PRIVATE WALK_PORT="sampler/outside_port.h")
target_compile_options(sampler PRIVATE -fno-strict-aliasing)
