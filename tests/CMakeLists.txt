file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(passlens_test_support STATIC ${support_sources})
target_link_libraries(passlens_test_support PUBLIC passlens_passes)

# Each <layer>/**/<Name>Test.cpp is one QtTest program, linked against that layer and those it may use.
file(GLOB_RECURSE suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *Test.cpp)
foreach(suite IN LISTS suites)
  cmake_path(GET suite STEM name)
  string(REGEX MATCH "^[a-z]+" layer ${suite})
  if(NOT TARGET passlens_${layer})
    continue()
  endif()
  add_executable(${name} ${suite})
  set_target_properties(${name} PROPERTIES AUTOMOC ON RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  target_link_libraries(${name} PRIVATE passlens_${layer} passlens_test_support Qt6::Test)
  target_compile_options(${name} PRIVATE -O0)
  if(layer STREQUAL "app")
    add_dependencies(${name} passlens MulToSquare WrongPlugin)
  endif()
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 600 ENVIRONMENT QT_QPA_PLATFORM=offscreen)
endforeach()

set_source_files_properties(support/Paths.cpp PROPERTIES COMPILE_DEFINITIONS
  "PASSLENS_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";PASSLENS_BIN_DIR=\"${CMAKE_RUNTIME_OUTPUT_DIRECTORY}\"")

add_subdirectory(fuzz EXCLUDE_FROM_ALL)
