# The part of views/ that needs no Qt, so that the Python package can have it too.
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp *.h)
passlens_library(text SOURCES ${sources} USES passlens_engine BATCH 7)
