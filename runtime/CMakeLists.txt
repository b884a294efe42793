passlens_layer(runtime USES passlens_core EXCLUDE "^cpu/")
add_subdirectory(cpu)
add_subdirectory(vulkan)
