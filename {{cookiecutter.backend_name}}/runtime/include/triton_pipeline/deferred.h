// Answering a request after runPipeline has returned.
#pragma once

#include <triton_pipeline/request.h>

#include <exception>
#include <memory>
#include <utility>

namespace triton_pipeline {
namespace detail {

void* inputsOf(Frame& frame) noexcept;
void* outputsOf(Frame& frame) noexcept;
bool sendFrom(Frame& frame);
void failFrom(Frame& frame, std::exception_ptr error) noexcept;

class DeferredBase {
 public:
  DeferredBase() noexcept;
  explicit DeferredBase(Frame& frame);
  DeferredBase(DeferredBase&& other) noexcept;
  DeferredBase& operator=(DeferredBase&& other) noexcept;
  ~DeferredBase();

  // False once finished or moved from.
  explicit operator bool() const noexcept;

  Request request() const { return Request(frame()); }

  // True also once finished.
  bool cancelled() const;

  // In a stream, sends what is written so far. False once nobody listens.
  bool send();

  // Ends the request now, with what is written or with an error.
  void finish() noexcept;
  void fail(std::exception_ptr error) noexcept;
  template <typename E>
  void fail(const E& error) noexcept
  {
    fail(std::make_exception_ptr(error));
  }

 protected:
  Frame& frame() const;
  void useDevice() const;

 private:
  struct Hold;
  std::unique_ptr<Hold> hold_;
};

}  // namespace detail

// Keeps a request open, with its inputs and outputs, and ends it when
// destroyed. Its methods may be called from any thread.
template <typename Inputs, typename Outputs>
class Deferred : public detail::DeferredBase {
 public:
  using DeferredBase::DeferredBase;

  const Inputs& in() const
  {
    return *static_cast<const Inputs*>(detail::inputsOf(frame()));
  }
  Outputs& out() const
  {
    return *static_cast<Outputs*>(detail::outputsOf(frame()));
  }

  // Calls work(in, out) as the runtime calls runPipeline: the instance's GPU is
  // current, an exception goes to the client, and the request then ends.
  template <typename Work>
  void answer(Work&& work) noexcept
  {
    try {
      useDevice();
      std::forward<Work>(work)(in(), out());
      finish();
    } catch (...) {
      fail(std::current_exception());
    }
  }
};

// What request() gives: a Request that knows its pipeline's tensors.
template <typename Inputs, typename Outputs>
class TypedRequest : public Request {
 public:
  using Request::Request;

  // Throws Unavailable where max_deferred_requests are pending already.
  Deferred<Inputs, Outputs> defer() const
  {
    return Deferred<Inputs, Outputs>(frame());
  }
};

}  // namespace triton_pipeline
