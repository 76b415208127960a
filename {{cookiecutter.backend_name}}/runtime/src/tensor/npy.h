// NumPy's .npy files. BYTES is an 'S' array, and BF16 the 'V2' that ml_dtypes
// saves. NumPy drops a string's trailing NULs, so where one has any the true
// lengths go beside the file, as a UINT32 array in <file>.lengths.
#pragma once

#include <triton_pipeline/tensor.h>

#include <string>

#include "device/memory.h"

namespace triton_pipeline::detail {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";
inline constexpr const char* kLengthsSuffix = ".lengths";

// Takes format versions 1 to 3, either byte order and either element order.
// An array with no dims gets shape [1].
Tensor parseNpy(
    std::string_view name, std::string_view file,
    const Tensor* lengths = nullptr);
Tensor readNpy(std::string_view name, const std::string& path);

// A tensor in host memory, in pieces that are split at any byte.
struct TensorPieces {
  DataType type;
  const Shape& shape;
  const Memory* pieces;
  std::size_t count;
};

// These two are safe in a signal handler. The size is an upper bound, and a
// failure sets errno.
std::uint64_t npySize(const TensorPieces& tensor) noexcept;
bool writeNpy(const TensorPieces& tensor, const char* path) noexcept;

void writeNpy(const Tensor& tensor, const std::string& path);

}  // namespace triton_pipeline::detail
