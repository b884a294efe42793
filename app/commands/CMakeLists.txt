# The commands that batch mode and the Python package share. They need no Qt.
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp *.h)
passlens_library(commands SOURCES ${sources} USES passlens_text BATCH 8)
# app/ only joins things up, and its libraries' templates take twice as long to compile at -O2.
target_compile_options(passlens_commands PRIVATE $<$<CONFIG:Release>:-O1>)
target_compile_definitions(passlens_commands PRIVATE PASSLENS_VERSION="${PROJECT_VERSION}")
