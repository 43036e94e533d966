# Links only with TILEWRIGHT_SANITIZE, but is declared always, so that clang-tidy knows its flags.
add_executable(tilewright-fuzz EXCLUDE_FROM_ALL Importer.cpp)
target_link_libraries(tilewright-fuzz PRIVATE tilewright_compiler)
target_link_options(tilewright-fuzz PRIVATE -fsanitize=fuzzer -static-libsan)
if(TILEWRIGHT_SANITIZE)
  # Unoptimized, their loops over tokens would take most of the fuzzer's time.
  target_compile_options(tilewright-fuzz PRIVATE -O2)
  target_compile_options(tilewright_Interop PRIVATE -O2)
endif()
