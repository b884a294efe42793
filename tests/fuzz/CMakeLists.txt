# libFuzzer programs. scripts/fuzz.sh gives the compiler and the flags that they need; other builds only lint them.
add_library(passlens_fuzz_support STATIC Exercise.cpp TextMutator.cpp)
target_link_libraries(passlens_fuzz_support PUBLIC passlens_engine)

function(passlens_fuzzer name source)
  add_executable(fuzz-${name} ${source})
  target_link_libraries(fuzz-${name} PRIVATE passlens_fuzz_support)
  target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
  target_compile_definitions(fuzz-${name} PRIVATE ${ARGN})
endfunction()

passlens_fuzzer(tflite FlatBufferFuzzer.cpp PASSLENS_FORMAT=Tflite)
passlens_fuzzer(circle FlatBufferFuzzer.cpp PASSLENS_FORMAT=Circle)
passlens_fuzzer(text TextFuzzer.cpp)
passlens_fuzzer(npy NpyFuzzer.cpp)
passlens_fuzzer(part PartitionFuzzer.cpp)
passlens_fuzzer(container ContainerFuzzer.cpp)
passlens_fuzzer(recipe RecipeFuzzer.cpp)
passlens_fuzzer(arguments ArgumentsFuzzer.cpp)
passlens_fuzzer(reply ReplyFuzzer.cpp)

add_executable(make-fuzz-seeds MakeSeeds.cpp)
target_link_libraries(make-fuzz-seeds PRIVATE passlens_test_support)

# Sealing a set of microkernels would hide the flag by which AddressSanitizer registers a program's globals only once.
foreach(set Baseline Avx2 Avx512)
  if(TARGET passlens_simd_${set} AND CMAKE_CXX_FLAGS MATCHES "-fsanitize=address")
    target_compile_options(passlens_simd_${set} PRIVATE -fno-sanitize-address-globals-dead-stripping)
  endif()
endforeach()
