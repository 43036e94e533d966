# Instruments our code for AddressSanitizer and UBSan, and the importer for libFuzzer as well.
# MLIR's archives are used as they are: the Makefile's ASAN_OPTIONS say what follows from that.

if(NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  message(FATAL_ERROR "TILEWRIGHT_SANITIZE needs Clang.")
endif()
# Two checks are left out: they read type information that MLIR's code does not carry.
set(sanitizers -fsanitize=address,undefined -fno-sanitize=vptr,function -fno-sanitize-recover=all)
# Checks as calls rather than inline code make less to compile.
add_compile_options(${sanitizers} -fsanitize-address-outline-instrumentation)
# The shared runtime, so that Python can preload it and then load our library.
execute_process(COMMAND ${CMAKE_CXX_COMPILER}
  -print-file-name=libclang_rt.asan-${CMAKE_SYSTEM_PROCESSOR}.so
  OUTPUT_VARIABLE asan_runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
cmake_path(GET asan_runtime PARENT_PATH asan_folder)
add_link_options(${sanitizers} -shared-libsan LINKER:-rpath,${asan_folder})

set(TILEWRIGHT_FUZZED_COMPONENTS Dialect Interop)

# For the IR tests that run the `tilewright` command.
configure_file(scripts/sanitized-command.sh.in bin/tilewright @ONLY)
