passlens_layer(app USES passlens_views EXCLUDE "^main\\.cpp$")
set_target_properties(passlens_app PROPERTIES AUTOMOC ON AUTOGEN_ORIGIN_DEPENDS OFF)
target_compile_definitions(passlens_app PRIVATE PASSLENS_VERSION="${PROJECT_VERSION}")

add_executable(passlens main.cpp)
target_link_libraries(passlens PRIVATE passlens_app)
