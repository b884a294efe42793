find_package(Eigen3 REQUIRED NO_MODULE)
find_package(nlohmann_json REQUIRED)
pkg_check_modules(core_libraries REQUIRED IMPORTED_TARGET flatbuffers libxxhash libzip)
find_program(FLATC flatc REQUIRED)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
set(schemas ${CMAKE_CURRENT_SOURCE_DIR}/ops/options.fbs ${CMAKE_CURRENT_SOURCE_DIR}/formats/model.fbs
            ${CMAKE_CURRENT_SOURCE_DIR}/formats/metadata.fbs ${CMAKE_CURRENT_SOURCE_DIR}/formats/litertlm.fbs)
set(schema_headers ${generated}/options_generated.h ${generated}/options_bfbs_generated.h
                   ${generated}/model_generated.h ${generated}/model_bfbs_generated.h
                   ${generated}/metadata_generated.h ${generated}/litertlm_generated.h)
add_custom_command(
  OUTPUT ${schema_headers}
  COMMAND ${FLATC} --cpp --scoped-enums --no-warnings --bfbs-gen-embed -I ${CMAKE_CURRENT_SOURCE_DIR}/ops
          -o ${generated} ${schemas}
  DEPENDS ${schemas})

passlens_layer(core USES Eigen3::Eigen fmt::fmt Threads::Threads BATCH 8
               ORDER support tensor ops ir text formats diff)
target_sources(passlens_core PRIVATE ${schema_headers})
target_include_directories(passlens_core SYSTEM PUBLIC ${generated})
target_link_libraries(passlens_core PUBLIC PkgConfig::core_libraries nlohmann_json::nlohmann_json)

# Part of glibc, but a library of its own in conda-forge.
find_package(Iconv REQUIRED)
target_link_libraries(passlens_core PRIVATE Iconv::Iconv)
