// Runs requests of different lengths as one batch, for an engine whose model
// ignores zeros at the end, as one with an attention mask does.
#pragma once

#include <triton_pipeline/any.h>
#include <triton_pipeline/pipeline_class.h>

#include <cstring>

namespace triton_pipeline {
namespace detail {

using AnyCall = Call<AnyInputs, AnyOutputs>;

// BYTES are moved as the string_views that they read as.
inline std::size_t stepOf(DataType type)
{
  return type == DataType::Bytes ? sizeof(std::string_view) : sizeOf(type);
}

template <typename Source>
const char* firstElement(const Source& tensor)
{
  return static_cast<const char*>(
      tensor.type() == DataType::Bytes ? tensor.template values<Bytes>().data()
                                       : tensor.data());
}

// The bytes from one place to the next along dim `d - 1`.
inline std::size_t strideOf(const Shape& shape, std::size_t d, std::size_t step)
{
  for (; d < shape.rank(); ++d) {
    step *= static_cast<std::size_t>(shape[d]);
  }
  return step;
}

// Copies the corner that two arrays have in common, from dim `d` on.
inline void copyCorner(
    char* to, const Shape& toShape, const char* from, const Shape& fromShape,
    std::size_t step, std::size_t d = 0)
{
  // An empty array may still have a huge extent.
  if (strideOf(toShape, d, 1) == 0 || strideOf(fromShape, d, 1) == 0) {
    return;
  }
  const auto count =
      static_cast<std::size_t>(std::min(toShape[d], fromShape[d]));
  if (d + 1 == toShape.rank()) {
    std::copy_n(from, count * step, to);
    return;
  }
  for (std::size_t i = 0; i < count; ++i) {
    copyCorner(
        to + i * strideOf(toShape, d + 1, step), toShape,
        from + i * strideOf(fromShape, d + 1, step), fromShape, step, d + 1);
  }
}

// A tensor of zeros or empty strings, after fill(first element).
template <typename Fill>
Tensor filled(
    const std::string& name, DataType type, const Shape& shape, Fill fill)
{
  const std::size_t count = strideOf(shape, 0, 1);
  if (type == DataType::Bytes) {
    std::vector<std::string_view> strings(count);
    fill(reinterpret_cast<char*>(strings.data()));
    return {name, std::move(strings), shape};
  }
  const auto held = std::make_shared<std::vector<char>>(count * sizeOf(type));
  fill(held->data());
  return {name, type, shape, held->data(), held->size(), kHost, held};
}

class PaddedBatch {
 public:
  explicit PaddedBatch(const std::vector<AnyCall>& calls) : calls_(calls)
  {
    const Stacking allowed = stackingOf(calls[0].request);
    possible_ = calls.size() > 1 && allowed != Stacking::Never;
    for (std::size_t i = 0; possible_ && i < calls[0].in.size(); ++i) {
      measure(i);
    }
    possible_ = possible_ && !inputs_.empty() &&
                (!pads_ || allowed == Stacking::Padded);
  }

  bool possible() const noexcept { return possible_; }

  Tensors stack() const
  {
    Tensors all;
    for (const auto& [index, shape] : inputs_) {
      const AnyInput& sample = calls_[0].in[index];
      const std::size_t step = stepOf(sample.type());
      const auto fill = [&, at = index, &whole = shape](char* next) {
        for (const AnyCall& call : calls_) {
          const AnyInput& own = call.in[at];
          copyCorner(next, whole, firstElement(own), own.shape(), step);
          next += own.shape()[0] * strideOf(whole, 1, step);
        }
      };
      all.push_back(filled(sample.name(), sample.type(), shape, fill));
    }
    return all;
  }

  void split(const Tensor& output) const
  {
    const Shape& whole = output.shape();
    if (whole.rank() == 0 || whole[0] != inputs_[0].second[0] ||
        output.device() != kHost) {
      throw Error("output \"" + output.name() + "\" has no row for each input");
    }
    const std::size_t step = stepOf(output.type());
    const char* next = firstElement(output);
    for (const AnyCall& call : calls_) {
      AnyOutput& own = call.out[output.name()];
      Shape shape = whole;
      shape[0] = call.in[inputs_[0].first].shape()[0];
      for (std::size_t d = 1; pads_ && d < shape.rank(); ++d) {
        if (d <= own.dims().rank() && own.dims()[d - 1] == -1) {
          shape[d] = ownExtent(call, own, whole, whole[d]);
        }
      }
      own.assign(filled(own.name(), output.type(), shape, [&](char* first) {
        copyCorner(first, shape, next, whole, step);
      }));
      next += shape[0] * strideOf(whole, 1, step);
    }
  }

 private:
  void measure(std::size_t index)
  {
    const AnyInput& sample = calls_[0].in[index];
    for (const AnyCall& call : calls_) {
      possible_ = possible_ && call.in[index].has_value() == sample.has_value();
    }
    if (!possible_ || !sample) {
      return;
    }
    Shape whole = sample.shape();
    whole[0] = 0;
    double largest = 0;
    for (const AnyCall& call : calls_) {
      const AnyInput& own = call.in[index];
      whole[0] += own.shape()[0];
      for (std::size_t d = 1; d < whole.rank(); ++d) {
        pads_ = pads_ || own.shape()[d] != whole[d];
        whole[d] = std::max(whole[d], own.shape()[d]);
      }
      largest = std::max(largest, static_cast<double>(own.size()));
    }
    // One request that is long and one that is wide would make a huge batch.
    double row = 1;
    for (std::size_t d = 1; d < whole.rank(); ++d) {
      row *= static_cast<double>(whole[d]);
    }
    possible_ = row <= 4 * std::max(largest, 1.0);
    inputs_.emplace_back(index, whole);
  }

  // How many open dims of a tensor have this extent.
  static std::size_t countOf(
      const Member& tensor, const Shape& whole, std::int64_t extent)
  {
    const Shape& dims = tensor.spec().dims;
    std::size_t count = 0;
    for (std::size_t d = 0; d < dims.rank() && d + 1 < whole.rank(); ++d) {
      count += dims[d] == -1 && whole[d + 1] == extent ? 1 : 0;
    }
    return count;
  }

  // What a request has in the open input dims that were padded to `padded`.
  std::int64_t ownExtent(
      const AnyCall& call, const AnyOutput& output, const Shape& shape,
      std::int64_t padded) const
  {
    std::int64_t found = -1;
    bool agree = true;
    std::size_t most = 0;
    for (const auto& [index, whole] : inputs_) {
      const AnyInput& own = call.in[index];
      most = std::max(most, countOf(own, whole, padded));
      for (std::size_t d = 1; d < whole.rank(); ++d) {
        if (own.spec().dims[d - 1] == -1 && whole[d] == padded) {
          agree = agree && (found == -1 || found == own.shape()[d]);
          found = own.shape()[d];
        }
      }
    }
    // Such a dim could one day equal a padded length by chance.
    if (found == -1 || countOf(output, shape, padded) > most) {
      stopStacking(call.request, output.name());
      agree = false;
    }
    if (!agree) {
      throw Error("an output's open dim is not that of one input");
    }
    return found;
  }

  const std::vector<AnyCall>& calls_;
  std::vector<std::pair<std::size_t, Shape>> inputs_;  // those that were sent
  bool possible_;
  bool pads_ = false;
};

}  // namespace detail

// For runBatch. `run` takes the inputs that were sent as tp::Tensors, and gives
// the outputs. It gets all the requests at once where the config allows, and
// otherwise each in turn. If the batch fails, the runtime runs each alone.
template <typename Run>
void runPadded(const std::vector<detail::AnyCall>& calls, Run&& run)
{
  if (const detail::PaddedBatch batch(calls); batch.possible()) {
    const Tensors inputs = batch.stack();
    for (const Tensor& output : run(inputs)) {
      batch.split(output);
    }
    return;
  }
  for (const detail::AnyCall& call : calls) {
    try {
      Tensors inputs;
      for (const AnyInput& input : call.in) {
        if (input) {
          inputs.push_back(input.tensor());
        }
      }
      for (const Tensor& output : run(std::as_const(inputs))) {
        call.out[output.name()].assign(output);
      }
    } catch (...) {
      call.fail(std::current_exception());
    }
  }
}

}  // namespace triton_pipeline
