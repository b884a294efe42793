target_sources(passlens_runtime PRIVATE CpuBackend.cpp)
