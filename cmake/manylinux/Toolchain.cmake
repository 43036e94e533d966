# The toolchain of `make wheels`: Clang, for glibc 2.28 on the machine CMAKE_SYSTEM_PROCESSOR.
# TILEWRIGHT_MANYLINUX is the folder that the Makefile has filled:
#
#   toolchain/        glibc 2.28 and GCC's libraries, for both machines
#   MACHINE/debian/   Debian's MLIR, LLVM, zlib and zstd for that machine

set(CMAKE_SYSTEM_NAME Linux)
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES TILEWRIGHT_MANYLINUX CMAKE_SYSTEM_PROCESSOR)

set(toolchain ${TILEWRIGHT_MANYLINUX}/toolchain)
foreach(machine x86_64 aarch64)
  set(triple ${machine}-conda-linux-gnu)
  set(TILEWRIGHT_FLAGS_${machine}
    "--target=${triple} --sysroot=${toolchain}/${triple}/sysroot --gcc-toolchain=${toolchain}")
endforeach()

set(TILEWRIGHT_ROOT ${TILEWRIGHT_MANYLINUX}/${CMAKE_SYSTEM_PROCESSOR}/debian)
set(TILEWRIGHT_ZLIB ${TILEWRIGHT_ROOT}/usr/lib/${CMAKE_SYSTEM_PROCESSOR}-linux-gnu/libz.a)
set(TILEWRIGHT_ZSTD ${TILEWRIGHT_ROOT}/usr/lib/${CMAKE_SYSTEM_PROCESSOR}-linux-gnu/libzstd.a)

set(CMAKE_C_COMPILER clang-22)
set(CMAKE_CXX_COMPILER clang++-22)
set(CMAKE_C_FLAGS_INIT ${TILEWRIGHT_FLAGS_${CMAKE_SYSTEM_PROCESSOR}})
set(CMAKE_CXX_FLAGS_INIT ${CMAKE_C_FLAGS_INIT})
set(CMAKE_EXE_LINKER_FLAGS_INIT -fuse-ld=lld)
