# phpperf_module(NAME [USES module...] [PACKAGES pkg-config-name...])
# makes the static library NAME from every .c file in the calling folder and below it.
function(phpperf_module name)
  cmake_parse_arguments(ARG "" "" "USES;PACKAGES" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${ARG_USES})
  if(ARG_PACKAGES)
    pkg_check_modules(${name}_packages REQUIRED IMPORTED_TARGET GLOBAL ${ARG_PACKAGES})
    target_link_libraries(${name} PUBLIC PkgConfig::${name}_packages)
  endif()
endfunction()

# phpperf_embed(TARGET SYMBOL FILE) links FILE into TARGET; base/embed.h declares it.
function(phpperf_embed target symbol file)
  get_filename_component(file ${file} ABSOLUTE)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/embedded_${symbol}.c)
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [[
__asm__(".pushsection .rodata\n.balign 8\n.global @symbol@, @symbol@_end\n"
        "@symbol@: .incbin \"@file@\"\n@symbol@_end: .byte 0\n.popsection");
]])
  set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS ${file})
  target_sources(${target} PRIVATE ${source})
endfunction()

# phpperf_protobuf(TARGET NAME) compiles NAME.proto into TARGET; include "MODULE/NAME.pb-c.h".
find_program(PROTOC_C protoc-c REQUIRED)
function(phpperf_protobuf target name)
  set(generated ${CMAKE_CURRENT_BINARY_DIR}/${name}.pb-c)
  add_custom_command(OUTPUT ${generated}.c ${generated}.h
                     COMMAND ${PROTOC_C} --c_out=${CMAKE_CURRENT_BINARY_DIR} ${name}.proto
                     DEPENDS ${name}.proto WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  target_sources(${target} PRIVATE ${generated}.c)
endfunction()

file(GLOB lists CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
list(TRANSFORM lists REPLACE "/.*" "" OUTPUT_VARIABLE modules)
foreach(module ${modules})
  add_subdirectory(${module})
endforeach()
add_library(modules INTERFACE)
target_link_libraries(modules INTERFACE ${modules})

file(GLOB_RECURSE commands CONFIGURE_DEPENDS cmd/*.c)
add_executable(phpperf main.c ${commands})
target_link_libraries(phpperf PRIVATE modules)
set_target_properties(phpperf PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
install(TARGETS phpperf)
