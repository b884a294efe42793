cmake_minimum_required(VERSION 3.25)
project(PassLens VERSION 0.7.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

option(PASSLENS_GUI "Build the program, which needs Qt and Graphviz" ON)
option(PASSLENS_UNITY "Compile the files of a folder a few at a time, which halves the first build" ON)

# Contraction into FMA would make the reference kernels round differently from one processor to the next.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wno-sign-compare -ffp-contract=off
                    -fno-semantic-interposition)
# GCC 12 reports these inside the standard library's own inlined code.
add_compile_options("$<$<CXX_COMPILER_ID:GNU>:-Wno-restrict;-Wno-maybe-uninitialized;-Wno-array-bounds;-Wno-stringop-overflow;-Wno-stringop-overread>")
# GCC takes the files of a unity build for headers. It also collects its garbage far more often than it needs to.
add_compile_options("$<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage;--param=ggc-min-heapsize=786432>")

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
# Newer releases of fmt leave fmt::format out of <fmt/core.h> unless asked, and deprecate the only way in which
# fmt 9 gives the text of a format string.
if(fmt_VERSION VERSION_GREATER_EQUAL 12)
  add_compile_definitions(FMT_DEPRECATED_HEAVY_CORE)
  add_compile_options(-Wno-deprecated-declarations)
endif()
include(cmake/Layer.cmake)

add_subdirectory(core)
# It keeps entities of one kind together in memory, which makes passes over a large model a third quicker. Sanitizers
# bring their own allocator, and on ARM64 a jemalloc that was built for another page size refuses to start.
# A Python module cannot choose the allocator of its process.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64|AMD64)$" AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize" AND NOT SKBUILD)
  find_library(JEMALLOC jemalloc REQUIRED)
  target_link_libraries(passlens_core INTERFACE ${JEMALLOC})
endif()
add_subdirectory(runtime)
add_subdirectory(passes)
add_subdirectory(engine)
add_subdirectory(views/text)
add_subdirectory(app/commands)

if(SKBUILD)
  add_subdirectory(app/python)
  return()
endif()

if(PASSLENS_GUI)
  find_package(Qt6 6.4 REQUIRED COMPONENTS Widgets Svg Test)
  add_subdirectory(views)
  add_subdirectory(app)
  include(cmake/Plugins.cmake)
  include(cmake/Install.cmake)
else()
  find_package(Qt6 6.4 QUIET COMPONENTS Test)
endif()
if(TARGET Qt6::Test)
  enable_testing()
  add_subdirectory(tests)
endif()
add_subdirectory(tests/bench)
