# cmake -B build && cmake --build build && build/saxpy
cmake_minimum_required(VERSION 3.20)
include(cmake/gogpu.cmake)
project(saxpy LANGUAGES CUDA)

add_executable(saxpy saxpy.cu)
