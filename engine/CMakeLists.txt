passlens_layer(engine USES passlens_passes BATCH 8
               ORDER measures inputs session timeline inspect verdict outside compare extract target bisect reduce check
                     answers facts)

find_library(SNDFILE sndfile REQUIRED)
target_link_libraries(passlens_engine PRIVATE ${SNDFILE})

file(GLOB runner_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/resources/runners/*.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${runner_files})
set(scripts "")
foreach(path IN LISTS runner_files)
  cmake_path(GET path FILENAME name)
  file(READ ${path} text)
  string(APPEND scripts "{\"${name}\", R\"python(${text})python\"},\n")
endforeach()
configure_file(target/RunnerScripts.cpp.in RunnerScripts.cpp @ONLY)
target_sources(passlens_engine PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/RunnerScripts.cpp)
