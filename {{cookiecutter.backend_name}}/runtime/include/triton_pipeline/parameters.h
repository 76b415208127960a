// Named values: a model's config parameters, a request's, or a response's.
#pragma once

#include <triton_pipeline/errors.h>
#include <triton_pipeline/types.h>

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace triton_pipeline {

class Parameter {
 public:
  enum class Kind { String, Integer, Bool, Double };

  template <typename T>
  Parameter(std::string_view key, const T& value) : key_(key)
  {
    if constexpr (std::is_same_v<T, bool>) {
      kind_ = Kind::Bool;
      text_ = value ? "true" : "false";
    } else if constexpr (std::is_integral_v<T>) {
      kind_ = Kind::Integer;
      text_ = std::to_string(value);
    } else if constexpr (std::is_floating_point_v<T>) {
      kind_ = Kind::Double;
      text_ = format(static_cast<double>(value));
    } else {
      text_ = value;
    }
  }

  const std::string& key() const noexcept { return key_; }
  const std::string& text() const noexcept { return text_; }
  Kind kind() const noexcept { return kind_; }

  // Throws InvalidArgument unless the whole value is a T.
  template <typename T>
  T as() const
  {
    using Limits = std::numeric_limits<T>;
    if constexpr (std::is_same_v<T, bool>) {
      return toBool();
    } else if constexpr (std::is_floating_point_v<T>) {
      return static_cast<T>(toDouble(static_cast<double>(Limits::max())));
    } else if constexpr (std::is_unsigned_v<T>) {
      return static_cast<T>(toUnsigned(Limits::max()));
    } else if constexpr (std::is_integral_v<T>) {
      return static_cast<T>(toSigned(Limits::min(), Limits::max()));
    } else {
      static_assert(
          std::is_same_v<T, std::string>,
          "a parameter reads as bool, an integer, float, double or "
          "std::string");
      return text_;
    }
  }

  bool operator==(const Parameter& other) const noexcept
  {
    return kind_ == other.kind_ && key_ == other.key_ && text_ == other.text_;
  }

 private:
  static std::string format(double value);
  bool toBool() const;
  double toDouble(double largest) const;
  std::int64_t toSigned(std::int64_t least, std::int64_t most) const;
  std::uint64_t toUnsigned(std::uint64_t most) const;

  std::string key_;
  std::string text_;
  Kind kind_ = Kind::String;
};

// Written as {{"cut", 0.5}, {"mode", "fast"}}. The last of a key counts.
using Parameters = std::vector<Parameter>;

namespace detail {

const Parameter* findIn(
    const Parameters& parameters, std::string_view key) noexcept;

// The parameter getters, for a class with findParameter and missingParameter.
template <typename Owner>
class ParameterReader {
 public:
  bool hasParameter(std::string_view key) const
  {
    return owner().findParameter(key) != nullptr;
  }

  template <typename T>
  T parameter(std::string_view key) const
  {
    const Parameter* found = owner().findParameter(key);
    if (found == nullptr) {
      owner().missingParameter(key);
    }
    return found->as<T>();
  }

  template <typename T>
  T parameter(std::string_view key, T fallback) const
  {
    const Parameter* found = owner().findParameter(key);
    return found != nullptr ? found->as<T>() : std::move(fallback);
  }

  std::string parameter(std::string_view key, const char* fallback) const
  {
    return parameter<std::string>(key, fallback);
  }

 private:
  ParameterReader() = default;
  const Owner& owner() const { return static_cast<const Owner&>(*this); }
  friend Owner;
};

}  // namespace detail
}  // namespace triton_pipeline
