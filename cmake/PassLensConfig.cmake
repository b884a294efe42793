# For plug-in passes: link a MODULE library against PassLens::plugin. The program itself supplies the symbols.
include(CMakeFindDependencyMacro)
find_dependency(fmt)

if(NOT TARGET PassLens::plugin)
  add_library(PassLens::plugin INTERFACE IMPORTED)
  target_include_directories(PassLens::plugin INTERFACE ${CMAKE_CURRENT_LIST_DIR}/../../../include/passlens)
  target_compile_features(PassLens::plugin INTERFACE cxx_std_20)
  target_compile_definitions(PassLens::plugin INTERFACE FMT_DEPRECATED_HEAVY_CORE)
  target_link_libraries(PassLens::plugin INTERFACE fmt::fmt)
endif()
