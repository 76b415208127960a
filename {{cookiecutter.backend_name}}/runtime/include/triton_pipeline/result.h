// One response, from another model or from a Runner.
#pragma once

#include <triton_pipeline/parameters.h>
#include <triton_pipeline/tensor.h>

#include <optional>

namespace triton_pipeline {
namespace detail {

// Tensors and parameters, found by name.
class Message : public ParameterReader<Message> {
 public:
  Message() = default;
  Message(Tensors tensors, Parameters parameters)
      : tensors_(std::move(tensors)), parameters_(std::move(parameters))
  {
  }

  bool has(std::string_view name) const noexcept;
  const Tensor& tensor(std::string_view name) const;
  const Shape& shape(std::string_view name) const
  {
    return tensor(name).shape();
  }
  const Tensors& tensors() const noexcept { return tensors_; }
  const Parameters& parameters() const noexcept { return parameters_; }

 private:
  const Parameter* findParameter(std::string_view key) const
  {
    return findIn(parameters_, key);
  }
  [[noreturn]] static void missingParameter(std::string_view key);
  friend ParameterReader;

  Tensors tensors_;
  Parameters parameters_;
};

}  // namespace detail

// Owns its memory: the views are valid while it, or a copy of it, lives.
class Result : public detail::Message {
 public:
  using Message::Message;
  explicit Result(const Error& error) : error_(error) {}

  // In what Runner::stream gives, a response that sendError sent.
  const std::optional<Error>& error() const noexcept { return error_; }

  template <typename T, std::size_t Rank>
  View<const detail::ReadAs<T>, Rank> output(std::string_view name) const&
  {
    return tensor(name).view<T, Rank>();
  }

  // For a call made with CallOptions::outputsOnDevice.
  template <typename T, std::size_t Rank>
  DeviceView<const T, Rank> deviceOutput(std::string_view name) const&
  {
    return tensor(name).deviceView<T, Rank>();
  }

  template <typename T, std::size_t Rank>
  auto output(std::string_view name) const&&
  {
    refuseTemporary<T>();
    return output<T, Rank>(name);
  }
  template <typename T, std::size_t Rank>
  auto deviceOutput(std::string_view name) const&&
  {
    refuseTemporary<T>();
    return deviceOutput<T, Rank>(name);
  }

 private:
  template <typename T>
  static void refuseTemporary()
  {
    static_assert(
        detail::kNever<T>,
        "the view would outlive this temporary tp::Result: keep the result in "
        "a variable first");
  }

  std::optional<Error> error_;
};

}  // namespace triton_pipeline
