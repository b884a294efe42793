# pip builds this, through scikit-build-core. scripts/test-python.sh does so too.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp *.h)
nanobind_add_module(_engine NB_SUPPRESS_WARNINGS ${sources})
passlens_compile_in_batches(_engine 8 ${sources})
target_link_libraries(_engine PRIVATE passlens_commands)
target_compile_definitions(_engine PRIVATE PASSLENS_VERSION="${PROJECT_VERSION}")
# TensorFlow and PyTorch have their own Eigen and FlatBuffers, and often share a process with us.
target_link_options(_engine PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(_engine PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS _engine LIBRARY DESTINATION passlens)
