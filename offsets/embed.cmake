# Links the probe and every table into the php module. user/php/layout_tables.c includes the rows.
file(GLOB tables CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.json)
list(SORT tables COMPARE NATURAL)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${tables})

set(rows "")
foreach(table ${tables})
  get_filename_component(name ${table} NAME_WLE)
  string(REGEX REPLACE "^([0-9]+)\\.([0-9]+)(.*)" "\\1 * 100 + \\2, \"\\1.\\2\", \"\\3\"" name ${name})
  file(READ ${table} json)
  string(REGEX REPLACE "\r?\n *" "" json "${json}")
  string(REGEX REPLACE "[\"\\]" "\\\\\\0" json "${json}")
  string(APPEND rows "{${name}, \"${json}\"},\n")
endforeach()
# Through configure_file(), so that nothing is rebuilt unless a table changed.
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/layout_tables.new "${rows}")
configure_file(${CMAKE_CURRENT_BINARY_DIR}/layout_tables.new layout_tables.inc COPYONLY)

phpperf_embed(php layout_probe ${CMAKE_CURRENT_LIST_DIR}/probe.c)
