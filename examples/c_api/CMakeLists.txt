# A C program that compiles and launches TTIR. From this folder:
#
#   cmake -B build -DCMAKE_PREFIX_PATH="$(tilewright prefix)" && cmake --build build
#   build/main axpy.ttir

cmake_minimum_required(VERSION 3.16)
project(c_api_example C)

find_package(tilewright CONFIG REQUIRED)
add_executable(main main.c)
target_link_libraries(main PRIVATE tilewright::tilewright)
