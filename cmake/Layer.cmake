# Each layer may use only those before it, and those before Qt may not use Qt.
set(passlens_layers core/ runtime/ passes/ Q views/ app/ tests/)

function(passlens_check_includes name)
  list(FIND passlens_layers ${name}/ place)
  math(EXPR next "${place} + 1")
  list(SUBLIST passlens_layers ${next} -1 forbidden)
  list(JOIN forbidden | forbidden)
  add_custom_command(
    OUTPUT includes-checked
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR} -DFORBIDDEN=${forbidden}
            -P ${PROJECT_SOURCE_DIR}/cmake/CheckIncludes.cmake
    COMMAND ${CMAKE_COMMAND} -E touch includes-checked
    DEPENDS ${ARGN} VERBATIM)
  target_sources(passlens_${name} PRIVATE includes-checked)
endfunction()

# Makes the library passlens_<name> from every source below the current folder, except those that match EXCLUDE.
function(passlens_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "EXCLUDE" "USES")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp *.h)
  set(all_sources ${sources})
  if(layer_EXCLUDE)
    list(FILTER sources EXCLUDE REGEX ${layer_EXCLUDE})
  endif()
  add_library(passlens_${name} STATIC ${sources})
  set_target_properties(passlens_${name} PROPERTIES LINKER_LANGUAGE CXX)
  target_include_directories(passlens_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(passlens_${name} PUBLIC ${layer_USES})
  passlens_check_includes(${name} ${all_sources})
endfunction()
