# Everything that a compiled kernel needs to run. It does not use LLVM.
add_library(tilewright_runtime STATIC Failure.cpp Launch.cpp NarrowFloats.cpp Print.cpp Scratch.cpp
  ThreadPool.cpp Threads.cpp)
target_include_directories(tilewright_runtime PUBLIC .)
target_compile_options(tilewright_runtime PRIVATE -fno-exceptions)
target_link_libraries(tilewright_runtime PUBLIC Threads::Threads ${CMAKE_DL_LIBS})

# What a checked kernel needs besides.
add_library(tilewright_checks STATIC Check/Checker.cpp Check/Mappings.cpp Check/Reports.cpp
  Check/Writers.cpp)
target_include_directories(tilewright_checks PUBLIC .)
target_compile_options(tilewright_checks PRIVATE -fno-exceptions)
target_link_libraries(tilewright_checks PUBLIC Threads::Threads)
