#include "calls/future_state.h"

namespace triton_pipeline::detail {

#ifdef __GLIBCXX__

std::future<Result> FutureState::future(std::shared_ptr<void> kept)
{
  using State = std::shared_ptr<Base::_State_base>;
  struct Holder : std::__basic_future<Result> {
    explicit Holder(const State& state) : __basic_future(state) {}
  };
  struct Made : std::future<Result> {
    explicit Made(Holder holder) { _M_swap(holder); }
  };
  return Made(Holder(State(
      &state_, [kept = std::move(kept)](Base::_State_base* state) mutable {
        state->wait();
        kept.reset();
      })));
}

void FutureState::set(Result result, std::exception_ptr error) noexcept
{
  if (error) {
    room_->_M_error = std::move(error);
  } else {
    room_->_M_set(std::move(result));
  }
  state_._M_set_result([this] { return std::move(room_); });
}

#else

std::future<Result> FutureState::future(std::shared_ptr<void> kept)
{
  return std::async(
      std::launch::async,
      [answer = promise_.get_future(), kept = std::move(kept)]() mutable {
        return answer.get();
      });
}

void FutureState::set(Result result, std::exception_ptr error) noexcept
{
  if (error) {
    promise_.set_exception(std::move(error));
  } else {
    promise_.set_value(std::move(result));
  }
}

#endif

}  // namespace triton_pipeline::detail
