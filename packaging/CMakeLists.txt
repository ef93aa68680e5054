# The manual is made from --help when installing, so that an ordinary build never runs its product.
set(PHPPERF_MANUAL_FROM "" CACHE FILEPATH
    "When cross-compiling: a phpperf of this version that runs here, to make the manual from")
if(PHPPERF_MANUAL_FROM)
  set(helpful ${PHPPERF_MANUAL_FROM})
elseif(NOT CMAKE_CROSSCOMPILING)
  set(helpful $<TARGET_FILE:phpperf>)
endif()
if(helpful)
  set(manual ${CMAKE_CURRENT_BINARY_DIR}/phpperf.1)
  install(CODE "
    execute_process(COMMAND \"${CMAKE_CURRENT_SOURCE_DIR}/make-manual\" \"${helpful}\"
                    OUTPUT_FILE \"${manual}\" RESULT_VARIABLE status)
    if(status)
      message(FATAL_ERROR \"cannot make the manual: \${status}\")
    endif()")
  install(FILES ${manual} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()

set(data ${CMAKE_INSTALL_DATADIR})
install(FILES completions/phpperf.bash DESTINATION ${data}/bash-completion/completions
        RENAME phpperf)
install(FILES completions/phpperf.zsh DESTINATION ${data}/zsh/site-functions RENAME _phpperf)
install(FILES completions/phpperf.fish DESTINATION ${data}/fish/vendor_completions.d)
install(FILES agent.conf phpperf-agent.service DESTINATION ${data}/phpperf)
install(FILES ../README.md ../LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY ../docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
