# Run with -P: fails if a source below FOLDER includes a header whose name starts with the pattern FORBIDDEN.
file(GLOB_RECURSE sources ${FOLDER}/*.cpp ${FOLDER}/*.h)
foreach(source IN LISTS sources)
  file(STRINGS ${source} lines REGEX "^#include [<\"](${FORBIDDEN})")
  if(lines)
    message(SEND_ERROR "${source} may use only its own layer and those before it: ${lines}")
  endif()
endforeach()
