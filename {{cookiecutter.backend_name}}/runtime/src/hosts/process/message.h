// A message's fields as bytes. The reader trusts nothing, since a worker's
// memory may be damaged.
#pragma once

#include <triton_pipeline/metrics.h>
#include <triton_pipeline/model.h>

#include <cstring>

#include "hosts/process/protocol.h"
#include "model/signature.h"

namespace triton_pipeline::detail {

// Not a tp::Error: whoever catches it must stop believing the sender.
struct Garbled {
  const char* what;
};

inline void requireSense(bool holds, const char* what)
{
  if (!holds) {
    throw Garbled{what};  // NOLINT(bugprone-std-exception-baseclass)
  }
}

struct MessageHeader {
  std::uint64_t size;  // of the fields
  std::uint32_t kind;
  std::uint32_t wantsReply;
};

// Holds one or more messages. It keeps its memory, so a warm one allocates
// nothing.
class Writer {
 public:
  Writer() = default;
  explicit Writer(Say kind, bool wantsReply = false)
  {
    begin(kind, wantsReply);
  }

  Writer& begin(Say kind, bool wantsReply = false);
  void clear() noexcept;
  std::string_view bytes() const noexcept { return bytes_; }

  template <typename... Fields>
  Writer& put(const Fields&... fields)
  {
    (add(fields), ...);
    const std::uint64_t size = bytes_.size() - start_ - sizeof(MessageHeader);
    std::memcpy(&bytes_[start_], &size, sizeof(size));
    return *this;
  }

 private:
  template <
      typename T,
      typename = std::enable_if_t<std::is_arithmetic_v<T> || std::is_enum_v<T>>>
  void add(T number)
  {
    bytes_.append(reinterpret_cast<const char*>(&number), sizeof(number));
  }
  template <typename T>
  void add(const std::vector<T>& items)
  {
    add(items.size());
    for (const T& item : items) {
      add(item);
    }
  }
  void add(std::string_view text);
  void add(const std::string& text) { add(std::string_view(text)); }
  void add(const Shape& shape);
  void add(const Parameter& parameter);
  void add(const Label& label);
  void add(const SequenceId& id);
  void add(const Tensor& tensor);  // on the host
  void add(const TensorSpec& spec);
  void add(const std::exception_ptr& error);  // or null

  std::string bytes_;
  std::size_t start_ = 0;
};

// Each call throws Garbled unless the next field is such a one.
class Reader {
 public:
  Reader() = default;
  Reader(const MessageHeader& header, std::string_view fields)
      : kind(static_cast<Say>(header.kind)),
        wantsReply(header.wantsReply != 0),
        rest_(fields)
  {
  }

  template <typename T>
  T number()
  {
    T value{};
    take(sizeof(T)).copy(reinterpret_cast<char*>(&value), sizeof(T));
    return value;
  }
  std::uint64_t count() { return number<std::uint64_t>(); }
  bool flag() { return number<std::uint8_t>() != 0; }

  // An enum's value, from `first` to `last`.
  template <typename E>
  E choice(E first, E last)
  {
    const auto value = static_cast<E>(number<std::underlying_type_t<E>>());
    requireSense(value >= first && value <= last, "an unknown code");
    return value;
  }

  template <typename Read>
  auto list(Read read)
  {
    std::vector<decltype(read())> items;
    for (std::uint64_t left = count(); left > 0; --left) {
      items.push_back(read());
    }
    return items;
  }

  std::string_view text() { return take(count()); }
  std::string string() { return std::string(text()); }
  Shape shape();
  DataType dataType() { return choice(DataType::Bool, DataType::BFloat16); }
  Parameters parameters();
  Labels labels();
  SequenceId sequenceId();
  Tensors tensors();  // in memory of their own
  std::vector<TensorSpec> specs();
  std::exception_ptr error();

  Say kind = Say::Reply;
  bool wantsReply = false;

 private:
  std::string_view take(std::size_t size);
  Parameter parameter();

  std::string_view rest_;
};

}  // namespace triton_pipeline::detail
