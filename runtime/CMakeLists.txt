# Everything that a compiled kernel needs to run. Kernels compiled ahead of time carry a copy into C
# programs, so it may call the C library alone: neither LLVM nor the C++ library.
add_library(tilewright_runtime STATIC Builtins.cpp Clock.cpp Failure.cpp Fiber.cpp Futex.cpp
  Grid.cpp KeptTiles.cpp Launch.cpp NarrowFloats.cpp Print.cpp Processor.cpp Quota.cpp
  RowLocks.cpp Scheduler.cpp Scratch.cpp Sharing.cpp Standalone.cpp ThreadPool.cpp Threads.cpp)
target_include_directories(tilewright_runtime PUBLIC .)
target_compile_options(tilewright_runtime PRIVATE -fno-exceptions)
target_link_libraries(tilewright_runtime PUBLIC Threads::Threads ${CMAKE_DL_LIBS})

# What a checked kernel needs besides.
add_library(tilewright_checks STATIC Check/Checker.cpp Check/Lanes.cpp Check/Mappings.cpp
  Check/Reports.cpp Check/Writers.cpp)
target_include_directories(tilewright_checks PUBLIC .)
target_compile_options(tilewright_checks PRIVATE -fno-exceptions)
target_link_libraries(tilewright_checks PUBLIC Threads::Threads)
