// What inputs and outputs share: the type and dims that they declare.
#pragma once

#include <triton_pipeline/shape.h>
#include <triton_pipeline/types.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace triton_pipeline {

// The first dim of every tensor in a model whose max_batch_size is above 0.
inline constexpr std::int64_t Batch = INT64_MIN;

namespace detail {

inline constexpr std::int64_t kNamedDims = -1000;

constexpr bool isNamed(std::int64_t dim)
{
  return dim <= kNamedDims - 'A' && dim >= kNamedDims - 'z';
}

template <char Letter>
constexpr std::int64_t namedDim()
{
  static_assert(
      (Letter >= 'A' && Letter <= 'Z') || (Letter >= 'a' && Letter <= 'z'),
      "a dim is named by one letter, as in tp::Dim<'N'>");
  return kNamedDims - Letter;
}

}  // namespace detail

// An open dim that is equal wherever it appears in a pipeline's tensors.
template <char Letter>
inline constexpr std::int64_t Dim = detail::namedDim<Letter>();

namespace detail {

inline constexpr char kUnnamed = ' ';

struct TensorSpec {
  std::string name;
  DataType type = DataType::Bool;
  Shape dims;  // without the batch dim
  bool batched = false;
  bool optional = false;
  bool onDevice = false;
  // A letter or kUnnamed for each dim; empty for no names.
  std::string dimNames;

  // How many dims come before `dims` in a shape.
  std::size_t batchDims() const noexcept { return batched ? 1 : 0; }
};

template <std::int64_t First = 1, std::int64_t... Rest>
inline constexpr bool kValidDims =
    (First == Batch || First == -1 || First > 0 || isNamed(First)) &&
    ((Rest == -1 || Rest > 0 || isNamed(Rest)) && ...);

// Takes the dims as they are declared.
void setDims(TensorSpec& spec, std::initializer_list<std::int64_t> dims);

template <typename T, bool OnDevice, std::int64_t... Dims>
TensorSpec declare(std::string_view name, bool optional)
{
  static_assert(
      kValidDims<Dims...>,
      "a dim is above 0, or -1 where it varies, or a tp::Dim; tp::Batch may "
      "come first");
  static_assert(
      sizeof...(Dims) <= kMaxRank,
      "a tensor has at most 16 dims, the batch dim included");
  static_assert(
      !(OnDevice && kIsBytes<T>),
      "BYTES tensors live on the host: declare this one as tp::Input or "
      "tp::Output");
  TensorSpec spec;
  spec.name = name;
  spec.type = dataTypeOf<T>();
  setDims(spec, {Dims...});
  spec.optional = optional;
  spec.onDevice = OnDevice;
  return spec;
}

// The runtime keeps the address of each member, so none can be copied or moved.
class Member {
 public:
  Member(const Member&) = delete;
  Member& operator=(const Member&) = delete;

  const std::string& name() const noexcept { return spec_.name; }
  const TensorSpec& spec() const noexcept { return spec_; }

 protected:
  explicit Member(TensorSpec spec) : spec_(std::move(spec)) {}
  ~Member() = default;

 private:
  TensorSpec spec_;
};

}  // namespace detail
}  // namespace triton_pipeline
