cmake_minimum_required(VERSION 3.25)
include(cmake/Toolchain.cmake)
project(tilewright VERSION 0.1.0 LANGUAGES C CXX)

option(TILEWRIGHT_ASSERTIONS "Keep assertions, which abort the process, in an optimized build" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_compile_options(-Wall -Wextra -Wno-unused-parameter -ffunction-sections -fdata-sections)

include(cmake/Mlir.cmake)
include(cmake/Component.cmake)

add_subdirectory(lib)
add_subdirectory(tools)
