# What plug-in passes need: the program's symbols, and the headers and CMake package to build against.
set_target_properties(passlens PROPERTIES
  LINK_LIBRARY_OVERRIDE "WHOLE_ARCHIVE,passlens_core,passlens_passes")
target_link_options(passlens PRIVATE "LINKER:--dynamic-list=${CMAKE_CURRENT_LIST_DIR}/plugin-symbols.list")

install(DIRECTORY core runtime passes DESTINATION include/passlens COMPONENT plugins
        FILES_MATCHING PATTERN "*.h" PATTERN "*.def"
        REGEX "runtime/(backends|executor|phases)" EXCLUDE)
install(FILES ${CMAKE_CURRENT_LIST_DIR}/PassLensConfig.cmake DESTINATION lib/cmake/PassLens COMPONENT plugins)

foreach(plugin examples/square-plugin/MulToSquare.cpp tests/plugins/WrongPlugin.cpp)
  cmake_path(GET plugin STEM name)
  add_library(${name} MODULE ${plugin})
  set_target_properties(${name} PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/plugins)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE fmt::fmt)
endforeach()
