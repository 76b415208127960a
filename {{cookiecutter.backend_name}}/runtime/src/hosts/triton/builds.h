// Tells one build from another, by the id that the linker puts in its notes.
#pragma once

#include <link.h>

#include <string>

namespace triton_pipeline::detail {

// False where the file at `path` is not the build that was loaded.
bool isBuildOf(const dl_phdr_info& loaded, const std::string& path);

// The 20 bytes of an open program's id; "" where it has none.
std::string buildIdOf(int file);

std::string inHex(std::string_view bytes);

}  // namespace triton_pipeline::detail
