pkg_check_modules(graphviz REQUIRED IMPORTED_TARGET libgvc)
add_executable(passlens-layout layout/helper/main.cpp)
target_link_libraries(passlens-layout PRIVATE PkgConfig::graphviz)

find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
passlens_layer(views USES passlens_text Qt6::Widgets Qt6::Svg JPEG::JPEG PNG::PNG EXCLUDE "^(text|layout/helper)/"
               BATCH 7 ORDER text . layout pictures answers graph panels compare target check quantize report)
set_target_properties(passlens_views PROPERTIES AUTOMOC ON AUTOGEN_ORIGIN_DEPENDS OFF)
add_dependencies(passlens_views passlens-layout)

set(resources ${PROJECT_SOURCE_DIR}/resources)
file(GLOB looks CONFIGURE_DEPENDS ${resources}/icons/*.svg ${resources}/themes/*.qss)
qt_add_resources(passlens_views looks PREFIX / BASE ${resources} FILES ${looks})

# Samples and examples stay files, so that they open, and find their labels, as any other model does.
file(GLOB_RECURSE bundled CONFIGURE_DEPENDS RELATIVE ${resources} ${resources}/samples/* ${resources}/examples/*.coco)
foreach(name IN LISTS bundled)
  configure_file(${resources}/${name} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${name} COPYONLY)
endforeach()
