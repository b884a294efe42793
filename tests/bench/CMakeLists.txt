add_executable(KernelBench KernelBench.cpp)
set_target_properties(KernelBench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
target_link_libraries(KernelBench PRIVATE passlens_passes)

add_executable(WindowBench WindowBench.cpp)
set_target_properties(WindowBench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
target_link_libraries(WindowBench PRIVATE passlens_app)
