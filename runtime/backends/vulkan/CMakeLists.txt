# Only the headers: the loader is opened at run time.
find_package(Vulkan REQUIRED COMPONENTS glslc)
target_link_libraries(passlens_runtime PRIVATE Vulkan::Headers ${CMAKE_DL_LIBS})

# EmbeddedShaders.cpp holds the code and the text of every shader.
file(GLOB shader_files CONFIGURE_DEPENDS shaders/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${shader_files})
set(code "")
set(shaders "")
set(compiled "")

# Compiles shaders/<file>.comp, with any further arguments for glslc. Drivers optimise it once its constants are set,
# and glslc -O would drop the names by which they are set.
function(passlens_shader name file)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${name}.inc)
  add_custom_command(
    OUTPUT ${output}
    COMMAND Vulkan::glslc --target-env=vulkan1.1 -mfmt=num ${ARGN} -o ${output}
            ${CMAKE_CURRENT_SOURCE_DIR}/shaders/${file}.comp
    DEPENDS ${shader_files} VERBATIM)
  set(code "${code}const std::uint32_t ${name}[] = {\n#include \"${name}.inc\"\n};\n" PARENT_SCOPE)
  set(shaders "${shaders}{\"${name}\", {\"${file}.comp\", ${name}}},\n" PARENT_SCOPE)
  set(compiled ${compiled} ${output} PARENT_SCOPE)
endfunction()

passlens_shader(product_f32 product)
passlens_shader(chain chain)
passlens_shader(unpool unpool)

# A shader that can store 8 or 16 bits comes twice: with atomic operations on words, and for devices with such stores.
macro(passlens_narrow_shader name)
  passlens_shader(${name} ${ARGN})
  passlens_shader(${name}_narrow ${ARGN} -DNARROW)
endmacro()

passlens_narrow_shader(product_q8 product -DQUANTIZED)
passlens_narrow_shader(product_dot product -DPACKED)
passlens_narrow_shader(product_q16 product -DWIDE)
passlens_narrow_shader(gather move -DINDEXED)
foreach(name IN ITEMS cast map move reduce resize rows window)
  passlens_narrow_shader(${name} ${name})
endforeach()

set(texts "")
foreach(path IN LISTS shader_files)
  cmake_path(GET path FILENAME file)
  file(READ ${path} text)
  string(APPEND texts "{\"${file}\", R\"glsl(${text})glsl\"},\n")
endforeach()
configure_file(EmbeddedShaders.cpp.in EmbeddedShaders.cpp @ONLY)

add_library(passlens_shaders STATIC ${CMAKE_CURRENT_BINARY_DIR}/EmbeddedShaders.cpp ${compiled})
target_include_directories(passlens_shaders PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(passlens_runtime PRIVATE passlens_shaders)
