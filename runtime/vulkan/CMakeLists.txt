# Only the headers: the loader is opened at run time.
find_package(Vulkan REQUIRED COMPONENTS glslc)
target_link_libraries(passlens_runtime PRIVATE Vulkan::Headers ${CMAKE_DL_LIBS})
