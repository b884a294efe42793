passlens_layer(app USES passlens_views passlens_commands EXCLUDE "^(commands/|python/|main\\.cpp$)" BATCH 7
               ORDER commands python . batch window/document window/workbench window/panels window/tools window/menus
                     window main.cpp)
# This layer only joins things up, and its libraries' templates take twice as long to compile at -O2.
target_compile_options(passlens_app PRIVATE $<$<CONFIG:Release>:-O1>)
set_target_properties(passlens_app PROPERTIES AUTOMOC ON AUTOGEN_ORIGIN_DEPENDS OFF)
target_compile_definitions(passlens_app PRIVATE PASSLENS_VERSION="${PROJECT_VERSION}")

add_executable(passlens main.cpp)
target_link_libraries(passlens PRIVATE passlens_app)
