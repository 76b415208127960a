// What stands behind a tp::Future. Only the future of std::async waits when it
// is dropped, which is what makes it safe to lend a call its inputs; but that
// costs a thread, and a deferred one cannot wait_for. libstdc++ lets us have
// the wait without the thread, which the standard's interface does not.
#pragma once

#include <triton_pipeline/result.h>

#include <future>

namespace triton_pipeline::detail {

class FutureState {
 public:
  // Once. Wherever the future is moved, its last owner waits for the answer,
  // and `kept` lives as long.
  std::future<Result> future(std::shared_ptr<void> kept);

  // Once, from any thread.
  void set(Result result, std::exception_ptr error) noexcept;

 private:
#ifdef __GLIBCXX__
  using Base = std::__future_base;
  Base::_State_base state_;
  Base::_Ptr<Base::_Result<Result>> room_{new Base::_Result<Result>};
#else
  std::promise<Result> promise_;
#endif
};

}  // namespace triton_pipeline::detail
