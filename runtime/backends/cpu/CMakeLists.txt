find_package(Eigen3 REQUIRED NO_MODULE)

target_link_libraries(passlens_runtime PUBLIC Threads::Threads)

file(GLOB simd_sources CONFIGURE_DEPENDS simd/*.cpp)

# Compiles simd/ for one instruction set into a single object whose only global symbol is its entry point. The linker
# therefore never sees the inline functions and templates inside it, and cannot use them in place of narrower ones.
function(passlens_microkernels set)
  set(target passlens_simd_${set})
  set(entry passlensMicrokernels${set})
  set(sealed ${CMAKE_CURRENT_BINARY_DIR}/Microkernels${set}.o)
  add_library(${target} OBJECT ${simd_sources})
  set_target_properties(${target} PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${target} PRIVATE Eigen3::Eigen)
  target_compile_definitions(${target} PRIVATE PASSLENS_SIMD_ENTRY=${entry} EIGEN_FAST_MATH=0 EIGEN_NO_IO)
  # GCC 12 takes the deliberately undefined operands in its own AVX-512 headers for mistakes.
  target_compile_options(${target} PRIVATE ${ARGN} -Wno-ignored-attributes
                         "$<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized>")
  add_custom_command(
    OUTPUT ${sealed}
    COMMAND ${CMAKE_LINKER} -r --force-group-allocation -o ${sealed} $<TARGET_OBJECTS:${target}>
    # GCC makes the static variables of inline functions "unique", and those cannot be made local directly.
    COMMAND ${CMAKE_OBJCOPY} --wildcard --weaken-symbol=_Z* ${sealed}
    COMMAND ${CMAKE_OBJCOPY} --keep-global-symbol=${entry} ${sealed}
    COMMAND sh -c "test `'${CMAKE_NM}' --extern-only --defined-only '${sealed}' | wc -l` -eq 1"
    DEPENDS ${target} $<TARGET_OBJECTS:${target}>
    COMMAND_EXPAND_LISTS VERBATIM)
  add_library(${target}_sealed STATIC ${sealed})
  set_target_properties(${target}_sealed PROPERTIES LINKER_LANGUAGE CXX)
  target_link_libraries(passlens_runtime PRIVATE ${target}_sealed)
endfunction()

passlens_microkernels(Baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64|AMD64)$")
  passlens_microkernels(Avx2 -mavx2 -mfma -mtune=skylake)
  passlens_microkernels(Avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni -mfma -mtune=icelake-server)
endif()
