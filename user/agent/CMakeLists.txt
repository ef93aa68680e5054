# libmicrohttpd is loaded when first needed (see push/dynamic.h), so only its header is used here.
pkg_check_modules(microhttpd REQUIRED libmicrohttpd)
phpperf_module(agent USES sink session output push profile base PACKAGES inih)
target_include_directories(agent PRIVATE ${microhttpd_INCLUDE_DIRS})

# Debian's inih lets a program raise the limit of 200 bytes a line.
include(CheckSymbolExists)
set(CMAKE_REQUIRED_LIBRARIES inih)
check_symbol_exists(ini_max_line ini.h HAVE_INI_MAX_LINE)
target_compile_definitions(agent PRIVATE $<$<BOOL:${HAVE_INI_MAX_LINE}>:HAVE_INI_MAX_LINE>)
