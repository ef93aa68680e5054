set(object ${CMAKE_CURRENT_BINARY_DIR}/baseline.bpf.o)
add_custom_command(
  OUTPUT baseline.skel.h
  COMMAND ${BPF_CLANG} ${BPF_FLAGS} -c ${CMAKE_CURRENT_SOURCE_DIR}/baseline.bpf.c -o ${object}
  COMMAND ${BPF_STRIP} -g ${object}
  COMMAND ${BPFTOOL} gen skeleton ${object} name baseline_bpf > baseline.skel.h
  DEPENDS baseline.bpf.c baseline.h)

add_executable(baseline baseline.c baseline.skel.h)
target_include_directories(baseline SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(baseline PRIVATE sampler)
