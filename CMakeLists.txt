# So that FetchContent or add_subdirectory of this repository gives the runtime.
cmake_minimum_required(VERSION 3.22)
project(cookiecutter-triton-backend LANGUAGES CXX)
add_subdirectory("{{cookiecutter.backend_name}}/runtime" runtime)
