# Assembles each page with its style sheets and scripts, and links it into the output module.

# The base64 SHA-256 by which the page's Content-Security-Policy admits `text` and nothing else.
function(policy_hash result text)
  set(alphabet "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/")
  string(SHA256 hex "${text}")
  foreach(index RANGE 42)
    math(EXPR offset "${index} / 2 * 3")
    string(SUBSTRING "${hex}00" ${offset} 3 twelve_bits)
    math(EXPR six_bits "0x${twelve_bits} >> (6 - ${index} % 2 * 6) & 63")
    string(SUBSTRING ${alphabet} ${six_bits} 1 digit)
    string(APPEND base64 ${digit})
  endforeach()
  set(${result} "sha256-${base64}=" PARENT_SCOPE)
endfunction()

function(join_files result)
  foreach(name ${ARGN})
    set(path ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${name})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
    file(READ ${path} text)
    string(APPEND joined "${text}")
  endforeach()
  set(${result} "${joined}" PARENT_SCOPE)
endfunction()

function(embed_page symbol html styles scripts)
  join_files(STYLE ${styles})
  join_files(SCRIPT ${scripts})
  # A lone file cannot import: the modules become one, so each comes after those that it uses, and
  # their top-level names must differ.
  string(REGEX REPLACE "\nimport [^;]*;" "" SCRIPT "${SCRIPT}")
  string(REPLACE "\nexport " "\n" SCRIPT "${SCRIPT}")
  policy_hash(STYLE_HASH "${STYLE}")
  policy_hash(SCRIPT_HASH "${SCRIPT}")
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${html} ${symbol}.html @ONLY)
  phpperf_embed(output ${symbol} ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.html)
endfunction()

set(styles page.css)
set(shared data.js text.js colors.js theme.js tooltip.js canvas.js sorted_table.js findings.js
           url_state.js axis.js)
set(scripts nodes.js entries.js marks.js measure.js boxes.js graph.js
            cells.js trail.js strip.js calls.js tabs.js source.js details.js controls.js main.js)
embed_page(flame_graph_page page.html "${styles};profile.css" "${shared};${scripts}")

set(scripts records.js words.js request_calls.js plot.js columns.js facts.js lanes.js
            timeline.js main.js)
list(TRANSFORM scripts PREPEND requests/)
embed_page(requests_page requests/page.html "${styles};requests/page.css"
           "${shared};${scripts}")
