phpperf_module(base USES Threads::Threads m resolv PACKAGES libxxhash inih)

# Debian's inih lets a program raise the limit of 200 bytes a line.
include(CheckSymbolExists)
set(CMAKE_REQUIRED_LIBRARIES inih)
check_symbol_exists(ini_max_line ini.h HAVE_INI_MAX_LINE)
target_compile_definitions(base PRIVATE $<$<BOOL:${HAVE_INI_MAX_LINE}>:HAVE_INI_MAX_LINE>)
