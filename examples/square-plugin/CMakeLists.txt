cmake_minimum_required(VERSION 3.25)
project(SquarePlugin LANGUAGES CXX)

find_package(PassLens REQUIRED)
add_library(square_plugin MODULE MulToSquare.cpp)
target_link_libraries(square_plugin PRIVATE PassLens::plugin)
