# A C program with a kernel that was compiled ahead of time. From this folder:
#
#   tilewright aot softmax.py:softmax --signature "*kfp32,*fp32,i32,1024" -o build/kernels
#   cmake -B build -DCMAKE_PREFIX_PATH="$PWD/build/kernels" && cmake --build build && build/main

cmake_minimum_required(VERSION 3.16)
project(aot_example C)

find_package(softmax CONFIG REQUIRED)
add_executable(main main.c)
target_link_libraries(main PRIVATE softmax::softmax)
