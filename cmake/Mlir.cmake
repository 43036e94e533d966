# Finds MLIR 22 and defines `tilewright_mlir`: its headers and static archives.

find_package(MLIR REQUIRED CONFIG HINTS /usr/lib/llvm-22/lib/cmake/mlir)
if(NOT LLVM_VERSION_MAJOR EQUAL 22)
  message(FATAL_ERROR "Tilewright needs MLIR 22, but found ${LLVM_PACKAGE_VERSION}. Set MLIR_DIR.")
endif()
find_program(TILEWRIGHT_TBLGEN mlir-tblgen HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
find_program(TILEWRIGHT_LLD ld.lld HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
cmake_path(GET TILEWRIGHT_LLD PARENT_PATH lld_directory)
add_link_options(-fuse-ld=lld -B${lld_directory} LINKER:--gc-sections)

# A manylinux build takes its tools from this machine's MLIR, and the rest from a copy.
foreach(folders LLVM_LIBRARY_DIR LLVM_INCLUDE_DIRS MLIR_INCLUDE_DIRS)
  list(TRANSFORM ${folders} PREPEND "${TILEWRIGHT_ROOT}")
endforeach()

# The packaged CMake targets depend on the 150 MB shared libLLVM. Name the archives instead: lld
# takes the members it needs, in any order.
file(GLOB mlir_archives ${LLVM_LIBRARY_DIR}/libMLIR*.a ${LLVM_LIBRARY_DIR}/libLLVM*.a)
list(FILTER mlir_archives EXCLUDE REGEX "TableGen|Tblgen|Test|CAPI|Exegesis|Fuzz")
find_library(TILEWRIGHT_ZLIB NAMES libz.a z REQUIRED)
find_library(TILEWRIGHT_ZSTD NAMES libzstd.a zstd REQUIRED)
find_package(Threads REQUIRED)

add_library(tilewright_mlir INTERFACE)
target_include_directories(tilewright_mlir SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})
target_link_libraries(tilewright_mlir INTERFACE
  ${mlir_archives} ${TILEWRIGHT_ZLIB} ${TILEWRIGHT_ZSTD} Threads::Threads ${CMAKE_DL_LIBS})
if(TILEWRIGHT_ROOT)
  add_library(tilewright_glibc STATIC cmake/manylinux/glibc.c)
  set_target_properties(tilewright_glibc PROPERTIES C_VISIBILITY_PRESET hidden)
  target_link_libraries(tilewright_mlir INTERFACE tilewright_glibc)
endif()
if(NOT LLVM_ENABLE_RTTI)
  target_compile_options(tilewright_mlir INTERFACE -fno-rtti)
endif()
