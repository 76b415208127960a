// The sequence that a request belongs to, and the state that lasts through it.
#pragma once

#include <triton_pipeline/request_ref.h>
#include <triton_pipeline/types.h>

#include <cstdint>
#include <iosfwd>
#include <memory>
#include <string>
#include <type_traits>

namespace triton_pipeline {

// An integer or a string. 0 and "" mean no sequence; 7 and "7" differ.
class SequenceId {
 public:
  SequenceId() = default;
  template <typename N, typename = std::enable_if_t<std::is_integral_v<N>>>
  SequenceId(N number) : number_(static_cast<std::uint64_t>(number))
  {
  }
  SequenceId(std::string text) : text_(std::move(text)) {}
  SequenceId(const char* text) : text_(text) {}

  explicit operator bool() const noexcept { return number_ != 0 || isString(); }
  bool isString() const noexcept { return !text_.empty(); }
  std::uint64_t number() const noexcept { return number_; }
  const std::string& text() const noexcept { return text_; }
  std::string str() const
  {
    return isString() ? text_ : std::to_string(number_);
  }

  bool operator==(const SequenceId& other) const noexcept
  {
    return number_ == other.number_ && text_ == other.text_;
  }
  bool operator!=(const SequenceId& other) const noexcept
  {
    return !(*this == other);
  }
  bool operator<(const SequenceId& other) const noexcept
  {
    return number_ != other.number_ ? number_ < other.number_
                                    : text_ < other.text_;
  }

 private:
  std::uint64_t number_ = 0;
  std::string text_;
};

std::ostream& operator<<(std::ostream& stream, const SequenceId& id);

// Its calls throw once the request has ended.
class Sequence {
 public:
  explicit Sequence(detail::RequestRef request) : request_(std::move(request))
  {
  }

  const SequenceId& id() const;
  bool start() const;
  bool end() const;

  // One value-initialized T for each sequence and type. It is dropped after
  // the last request, at a new start, or when the sequence has been idle.
  template <typename T>
  T& state() const
  {
    const auto make = []() -> std::shared_ptr<void> {
      return std::make_shared<T>();
    };
    return *static_cast<T*>(stateOf(&detail::typeTag<T>, make));
  }

 private:
  void* stateOf(const void* type, std::shared_ptr<void> (*make)()) const;

  detail::RequestRef request_;
};

}  // namespace triton_pipeline
