// Calling a model, from a pipeline or through a tp::Client.
#pragma once

#include <triton_pipeline/result.h>
#include <triton_pipeline/sequence.h>

#include <chrono>
#include <future>
#include <memory>
#include <optional>

namespace triton_pipeline {

struct CallOptions {
  std::vector<std::string> outputs;  // none named: all
  Parameters parameters;
  // Above 0, the call fails with Unavailable after this long. The callee may
  // then still be reading, so such a call copies the inputs that it borrows.
  // A stream that ended in time can be read at leisure.
  std::chrono::microseconds timeout{0};
  bool outputsOnDevice = false;  // on this instance's GPU; BYTES never are
  std::string requestId;
  std::uint32_t priority = 0;
  SequenceId sequenceId;
  bool sequenceStart = false;
  bool sequenceEnd = false;
};

namespace detail {

class Callee;
class PendingCall;

// For a range-based for loop over what a stream's next() gives.
template <typename Stream, typename Item>
class StreamIterator {
 public:
  StreamIterator() = default;
  explicit StreamIterator(Stream& stream) : stream_(&stream) { ++*this; }

  Item& operator*() { return current_; }
  StreamIterator& operator++()
  {
    if (std::optional<Item> item = stream_->next()) {
      current_ = std::move(*item);
    } else {
      stream_ = nullptr;
    }
    return *this;
  }
  bool operator!=(const StreamIterator& other) const
  {
    return stream_ != other.stream_;
  }

 private:
  Stream* stream_ = nullptr;
  Item current_;
};

}  // namespace detail

// Dropped before get(), it cancels the call and waits until the callee has let
// go of the inputs. Moved into a plain std::future, it only waits.
class Future : public std::future<Result> {
 public:
  Future() = default;
  Future(std::future<Result> result, std::weak_ptr<detail::PendingCall> call);
  Future(Future&&) noexcept = default;
  Future& operator=(Future&& other) noexcept;
  ~Future();

  // Does not wait. Unless the answer has come, get() then throws Cancelled.
  void cancel() noexcept;

 private:
  std::weak_ptr<detail::PendingCall> call_;
};

// The responses of a streaming callee, for a range-based for loop. Dropped
// early, it cancels the call as a Future does.
class ResultStream {
 public:
  using Iterator = detail::StreamIterator<ResultStream, Result>;

  explicit ResultStream(std::shared_ptr<detail::PendingCall> call);
  ResultStream(ResultStream&&) noexcept = default;
  ResultStream& operator=(ResultStream&& other) noexcept;
  ~ResultStream();

  // Waits for a response; empty after the last. Throws each error of the
  // callee's in its turn, and can then be called again.
  std::optional<Result> next();

  // Does not wait. After the responses that have come, next() throws Cancelled.
  void cancel() noexcept;

  Iterator begin() { return Iterator(*this); }
  static Iterator end() { return {}; }

 private:
  std::shared_ptr<detail::PendingCall> call_;
};

// Only a name: the model is looked up at each call, so a handle can be made at
// start-up, before the callee has loaded.
class Model {
 public:
  Model() = default;
  explicit Model(std::shared_ptr<const detail::Callee> callee)
      : callee_(std::move(callee))
  {
  }

  // Errors come out of get(), with the callee's code and name.
  Future infer(Tensors inputs, const CallOptions& options = {}) const;
  ResultStream stream(Tensors inputs, const CallOptions& options = {}) const;

  bool ready() const;

  // These need a server in explicit model control mode.
  void load() const;
  void unload() const;

 protected:
  const detail::Callee& callee() const;

 private:
  std::shared_ptr<const detail::Callee> callee_;
};

}  // namespace triton_pipeline
