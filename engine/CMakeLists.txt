passlens_layer(engine USES passlens_passes BATCH 8
               ORDER measures inputs session sequence timeline inspect structure verdict outside compare extract target
                     bisect reduce check edit answers facts quantize)

# libsndfile is loaded at run time.
find_path(SNDFILE_HEADERS sndfile.h REQUIRED)
target_include_directories(passlens_engine SYSTEM PRIVATE ${SNDFILE_HEADERS})
target_link_libraries(passlens_engine PRIVATE ${CMAKE_DL_LIBS})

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
