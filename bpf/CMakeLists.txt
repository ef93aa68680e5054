find_program(BPF_CLANG clang REQUIRED)
find_program(BPF_STRIP NAMES llvm-strip REQUIRED)
find_program(BPFTOOL bpftool PATHS /usr/sbin /sbin REQUIRED)
pkg_check_modules(libbpf REQUIRED libbpf>=1.0)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  set(arch arm64)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64)$")
  set(arch x86)
else()
  message(FATAL_ERROR "phpperf runs on x86-64 and arm64, not on ${CMAKE_SYSTEM_PROCESSOR}")
endif()

# The BPF target has no system headers of its own: it borrows the C compiler's.
list(TRANSFORM CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES PREPEND -idirafter OUTPUT_VARIABLE system_headers)
set(BPF_FLAGS -target bpf -mcpu=v2 -O2 -g -fno-strict-aliasing -Wall -Wextra -Werror
              -Wno-unused-parameter -D__TARGET_ARCH_${arch} -I${PROJECT_SOURCE_DIR}
              -fdebug-prefix-map=${PROJECT_SOURCE_DIR}=. ${libbpf_CFLAGS} ${system_headers}
    CACHE INTERNAL "")
file(GLOB WALKER_SOURCES CONFIGURE_DEPENDS walker/*.c)
set(WALKER_SOURCES ${WALKER_SOURCES} CACHE INTERNAL "")
file(GLOB RULE_SOURCES CONFIGURE_DEPENDS rules/*.c)
set(RULE_SOURCES ${RULE_SOURCES} CACHE INTERNAL "")
file(GLOB VARIABLE_SOURCES CONFIGURE_DEPENDS variables/*.c)
set(VARIABLE_SOURCES ${VARIABLE_SOURCES} CACHE INTERNAL "")

# Sets `objects` to the sources, built for the port with the header PORT.
function(phpperf_bpf_compile name port)
  set(objects)
  file(GLOB_RECURSE headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/bpf/*.h
       ${PROJECT_SOURCE_DIR}/vmlinux/*.h)
  foreach(source ${ARGN})
    get_filename_component(source ${source} ABSOLUTE)
    get_filename_component(part ${source} NAME_WE)
    set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}-${part}.o)
    add_custom_command(
      OUTPUT ${object}
      COMMAND ${BPF_CLANG} ${BPF_FLAGS} -DWALK_PORT="${port}" -c ${source} -o ${object}
      COMMAND ${BPF_STRIP} -g ${object}
      DEPENDS ${source} ${headers}
      VERBATIM)
    list(APPEND objects ${object})
  endforeach()
  set(objects ${objects} PARENT_SCOPE)
endfunction()

function(phpperf_bpf_link name)
  set(linked ${CMAKE_CURRENT_BINARY_DIR}/${name}.bpf.o)
  add_custom_command(OUTPUT ${linked} COMMAND ${BPFTOOL} gen object ${linked} ${ARGN}
                     DEPENDS ${ARGN} VERBATIM)
endfunction()

# phpperf_bpf_object(NAME PORT SOURCE...) links the sources and the walker, built for the port with
# the header PORT, into NAME.bpf.o in the calling folder's build folder.
function(phpperf_bpf_object name port)
  phpperf_bpf_compile(${name} ${port} ${ARGN} ${WALKER_SOURCES})
  phpperf_bpf_link(${name} ${objects})
endfunction()

# Two objects with the same maps and programs. Only the second can read variables.
file(GLOB programs CONFIGURE_DEPENDS *.bpf.c)
phpperf_bpf_compile(phpperf bpf/kernel_port.h ${programs} ${RULE_SOURCES} ${WALKER_SOURCES})
set(common ${objects})
phpperf_bpf_compile(phpperf bpf/kernel_port.h no_variables.c)
phpperf_bpf_link(phpperf ${common} ${objects})
phpperf_bpf_compile(variables bpf/kernel_port.h ${VARIABLE_SOURCES})
phpperf_bpf_link(variables ${common} ${objects})
foreach(name phpperf variables)
  add_custom_command(
    OUTPUT ${name}.skel.h
    COMMAND ${BPFTOOL} gen skeleton ${name}.bpf.o name ${name}_bpf > ${name}.skel.h
    DEPENDS ${name}.bpf.o)
endforeach()
add_custom_target(bpf_skeleton ALL DEPENDS phpperf.skel.h variables.skel.h)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/phpperf.bpf.o DESTINATION lib/phpperf)
add_subdirectory(kit)
