// Answering a request after runPipeline has returned.
#pragma once

#include <triton_pipeline/request.h>

#include <exception>
#include <functional>
#include <memory>
#include <typeinfo>
#include <utility>

namespace triton_pipeline {
namespace detail {

class Frame;

RequestRef refOf(Frame& frame) noexcept;
void* inputsOf(Frame& frame) noexcept;
void* outputsOf(Frame& frame) noexcept;
void failRequest(
    const RequestRef& request, const std::exception_ptr& error) noexcept;
bool sendErrorTo(const RequestRef& request, const std::exception_ptr& error);

std::exception_ptr unsliced(const std::exception& error) noexcept;

// Copying an exception through a base class would lose its message or code.
template <typename E>
std::exception_ptr asThrown(const E& error) noexcept
{
  if constexpr (std::is_base_of_v<std::exception, E>) {
    if (typeid(error) != typeid(E)) {
      return unsliced(error);
    }
  }
  return std::make_exception_ptr(error);
}

inline std::exception_ptr asThrown(const std::exception_ptr& error) noexcept
{
  return error;
}

class DeferredBase {
 public:
  DeferredBase() noexcept;
  explicit DeferredBase(const RequestRef& request);
  DeferredBase(DeferredBase&& other) noexcept;
  DeferredBase& operator=(DeferredBase&& other) noexcept;
  ~DeferredBase();

  // False once finished or moved from.
  explicit operator bool() const noexcept;

  Request request() const;

  // True also once finished.
  bool cancelled() const;

  // In a stream, sends what is written so far. False once nobody listens.
  bool send();
  // Sends an error in its place. The stream goes on.
  template <typename E>
  bool sendError(const E& error)
  {
    return sendResponse(asThrown(error));
  }

  // Ends the request now, with what is written or with an error, even while
  // runPipeline is still running. That can go on reading its inputs.
  void finish() noexcept;
  void fail(const std::exception_ptr& error) noexcept;
  template <typename E>
  void fail(const E& error) noexcept
  {
    fail(asThrown(error));
  }

 protected:
  Frame& frame() const;
  void answerWith(const std::function<void(Frame&)>& work) noexcept;

 private:
  bool sendResponse(const std::exception_ptr& error);
  void drop() noexcept;
  void release(const std::exception_ptr& error, bool evenInCall) noexcept;

  struct Hold;
  std::unique_ptr<Hold> hold_;
};

}  // namespace detail

// Keeps a request open, with its inputs and outputs, and ends it when
// destroyed; within runPipeline, as that returns. Its methods may be called
// from any thread.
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
  // current, request() is this request, an exception goes to the client, and
  // the request then ends. A finish or fail meanwhile takes effect at that end.
  template <typename Work>
  void answer(Work&& work) noexcept
  {
    const auto call = [&work](detail::Frame& frame) {
      std::forward<Work>(work)(
          *static_cast<const Inputs*>(detail::inputsOf(frame)),
          *static_cast<Outputs*>(detail::outputsOf(frame)));
    };
    answerWith(std::cref(call));
  }
};

// What request() gives: a Request that knows its pipeline's tensors.
template <typename Inputs, typename Outputs, bool Defers = false>
class TypedRequest : public Request {
 public:
  using Request::Request;

  // Throws Unavailable where max_deferred_requests are pending already.
  Deferred<Inputs, Outputs> defer() const
  {
    static_assert(
        Defers,
        "to call defer(), derive the class from tp::DeferringPipeline<Inputs, "
        "Outputs> in place of tp::Pipeline");
    return Deferred<Inputs, Outputs>(ref());
  }

  // In a stream, sends an error in place of the open response, and goes on.
  template <typename E>
  bool sendError(const E& error) const
  {
    return detail::sendErrorTo(ref(), detail::asThrown(error));
  }
};

}  // namespace triton_pipeline
