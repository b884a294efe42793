passlens_layer(engine USES passlens_passes BATCH 8
               ORDER measures inputs session sequence timeline inspect structure verdict outside compare extract emit
                     target bisect reduce check edit answers facts quantize)

# libsndfile is loaded at run time.
find_path(SNDFILE_HEADERS sndfile.h REQUIRED)
target_include_directories(passlens_engine SYSTEM PRIVATE ${SNDFILE_HEADERS})
target_link_libraries(passlens_engine PRIVATE ${CMAKE_DL_LIBS})

# Builds the texts of some files into the program. The template gets them as @files@, in pairs of name and text.
function(passlens_embed template)
  file(GLOB paths CONFIGURE_DEPENDS ${ARGN})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${paths})
  set(files "")
  foreach(path IN LISTS paths)
    cmake_path(GET path FILENAME name)
    file(READ ${path} text)
    string(APPEND files "{\"${name}\", R\"embedded(${text})embedded\"},\n")
  endforeach()
  cmake_path(GET template STEM LAST_ONLY source)
  configure_file(${template} ${source} @ONLY)
  target_sources(passlens_engine PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${source})
endfunction()

passlens_embed(target/RunnerScripts.cpp.in ${PROJECT_SOURCE_DIR}/resources/runners/*.py)
passlens_embed(emit/EmbeddedFiles.cpp.in ${PROJECT_SOURCE_DIR}/resources/emit/* ${PROJECT_SOURCE_DIR}/runtime/loops/*.h)
