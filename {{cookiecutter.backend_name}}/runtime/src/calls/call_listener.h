#pragma once

#include <triton_pipeline/result.h>

#include <functional>

namespace triton_pipeline::detail {

// Where a host reports on a call to another model, from any thread. The end and
// the release of the inputs come in either order.
class CallListener {
 public:
  virtual void onCancel(std::function<void()> cancelCallee) = 0;
  virtual void deliver(Result result) = 0;
  virtual void noteEmptyEnding() noexcept = 0;
  // A stream goes on after one; any other call has failed.
  virtual void fail(std::exception_ptr error) noexcept = 0;
  virtual void ended() noexcept = 0;
  virtual void released() noexcept = 0;

 protected:
  CallListener() = default;
  ~CallListener() = default;
};

}  // namespace triton_pipeline::detail
