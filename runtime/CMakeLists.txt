passlens_layer(runtime USES passlens_core EXCLUDE "^backends/cpu/simd/" BATCH 10
               ORDER loops . agreement quantization memory phases executor backends/reference backends)

# A back end that needs libraries or tools says so in a CMakeLists.txt of its own.
file(GLOB backend_lists CONFIGURE_DEPENDS backends/*/CMakeLists.txt)
foreach(list IN LISTS backend_lists)
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
