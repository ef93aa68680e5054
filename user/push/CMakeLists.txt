# libcurl is loaded when first needed (see dynamic.h), so only its headers are used here.
pkg_check_modules(curl REQUIRED libcurl)
phpperf_module(push USES base ${CMAKE_DL_LIBS} PACKAGES libprotobuf-c jansson)
target_include_directories(push PRIVATE ${curl_INCLUDE_DIRS})
phpperf_protobuf(push receivers)
