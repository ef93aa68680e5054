# Links the probe and every table into the php module. user/php/layout_tables.c reads the result.
file(GLOB tables CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.json)
list(SORT tables COMPARE NATURAL)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${tables})

set(lines "")
foreach(table ${tables})
  get_filename_component(name ${table} NAME_WLE)
  file(READ ${table} json)
  string(REGEX REPLACE "\r?\n *" "" json "${json}")
  string(APPEND lines "${name} ${json}\n")
endforeach()
# Through configure_file(), so that nothing is rebuilt unless a table changed.
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/layout_tables.new "${lines}")
configure_file(${CMAKE_CURRENT_BINARY_DIR}/layout_tables.new layout_tables.txt COPYONLY)

phpperf_embed(php layout_tables ${CMAKE_CURRENT_BINARY_DIR}/layout_tables.txt)
phpperf_embed(php layout_probe ${CMAKE_CURRENT_LIST_DIR}/probe.c)
