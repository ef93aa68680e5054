# libmicrohttpd is loaded when first needed (see push/dynamic.h), so only its header is used here.
pkg_check_modules(microhttpd REQUIRED libmicrohttpd)
phpperf_module(agent USES sink session rule output push profile base)
target_include_directories(agent PRIVATE ${microhttpd_INCLUDE_DIRS})
