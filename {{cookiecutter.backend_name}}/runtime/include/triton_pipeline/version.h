// The runtime's version. CMake reads it from here.
#pragma once

#define TRITON_PIPELINE_VERSION "0.2.0"
