add_executable(inspect_runtime inspect_runtime.c)
target_link_libraries(inspect_runtime PRIVATE php)

add_executable(write_requests write_requests.c)
target_link_libraries(write_requests PRIVATE output)
