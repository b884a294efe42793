# Each layer may use only those before it, and those before Qt may not use Qt.
set(passlens_layers core/ runtime/ passes/ engine/ Q views/ app/ tests/)

function(passlens_check_includes name order)
  list(FIND passlens_layers ${name}/ place)
  math(EXPR next "${place} + 1")
  list(SUBLIST passlens_layers ${next} -1 forbidden)
  list(JOIN forbidden | forbidden)
  list(JOIN order , order)
  add_custom_command(
    OUTPUT includes-checked
    COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DLAYER=${name} -DFORBIDDEN=${forbidden} -DORDER=${order}
            -P ${PROJECT_SOURCE_DIR}/cmake/CheckIncludes.cmake
    COMMAND ${CMAKE_COMMAND} -E touch includes-checked
    DEPENDS ${ARGN} VERBATIM)
  target_sources(passlens_${name} PRIVATE includes-checked)
endfunction()

# Most of a small file's compile time goes into its headers. So the files of one folder are compiled a few at a time, as
# one unit. A unit holds at most `batch` files, which keeps the rebuild after an edit to seconds. Names in unnamed
# namespaces must therefore differ within a folder.
function(passlens_compile_in_batches target batch)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${PASSLENS_UNITY} UNITY_BUILD_MODE GROUP)
  set(sources ${ARGN})
  list(FILTER sources INCLUDE REGEX "\\.cpp$")
  foreach(source IN LISTS sources)
    # The names that such a line brings in would spill into the next file.
    file(STRINGS ${source} spills LIMIT_COUNT 1 REGEX "^using (enum OpKind|namespace)")
    if(spills)
      continue()
    endif()
    cmake_path(GET source PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER "in_${folder}" folder)
    list(APPEND folders ${folder})
    list(APPEND ${folder} ${source})
  endforeach()
  list(REMOVE_DUPLICATES folders)
  foreach(folder IN LISTS folders)
    list(LENGTH ${folder} count)
    math(EXPR units "(${count} + ${batch} - 1) / ${batch}")
    set(index 0)
    foreach(source IN LISTS ${folder})
      math(EXPR unit "${index} * ${units} / ${count}")
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder}_${unit})
      math(EXPR index "${index} + 1")
    endforeach()
  endforeach()
endfunction()

# Makes the library passlens_<name> from these sources.
function(passlens_library name)
  cmake_parse_arguments(PARSE_ARGV 1 library "" "BATCH" "USES;SOURCES")
  add_library(passlens_${name} STATIC ${library_SOURCES})
  set_target_properties(passlens_${name} PROPERTIES LINKER_LANGUAGE CXX)
  target_include_directories(passlens_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(passlens_${name} PUBLIC ${library_USES})
  passlens_compile_in_batches(passlens_${name} ${library_BATCH} ${library_SOURCES})
endfunction()

# Makes it from every source below the current folder, except those that match EXCLUDE.
# ORDER lists the layer's parts as CheckIncludes.cmake takes them, and BATCH is for passlens_compile_in_batches().
function(passlens_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "EXCLUDE;BATCH" "USES;ORDER")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp *.h)
  set(all_sources ${sources})
  if(layer_EXCLUDE)
    list(FILTER sources EXCLUDE REGEX ${layer_EXCLUDE})
  endif()
  passlens_library(${name} SOURCES ${sources} USES ${layer_USES} BATCH ${layer_BATCH})
  passlens_check_includes(${name} "${layer_ORDER}" ${all_sources})
endfunction()
