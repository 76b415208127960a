// The template's version. CMake and the package read it from here.
#pragma once

#define TRITON_PIPELINE_VERSION "0.3.0"
