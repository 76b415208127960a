// The request that a pipeline is working on.
#pragma once

#include <triton_pipeline/model.h>
#include <triton_pipeline/parameters.h>
#include <triton_pipeline/sequence.h>

#include <chrono>
#include <string>
#include <string_view>

namespace triton_pipeline {

class Request;

namespace detail {

// Whether the config lets runPadded put this request in one tensor with others.
enum class Stacking { Never, Alike, Padded };
Stacking stackingOf(const Request& request);
void stopStacking(const Request& request, const std::string& output);

}  // namespace detail

// Its calls throw once the request has ended. Where several were joined into
// one call it stands for them all, and they have the same parameters.
class Request : public detail::ParameterReader<Request> {
 public:
  explicit Request(detail::RequestRef request) : request_(std::move(request)) {}

  // These are one client's. A joined call that asks gets empty values, and its
  // requests then run again, each alone. So does one that sets a response
  // parameter.
  std::string id() const;
  std::chrono::microseconds timeout() const;
  std::string traceContext() const;

  // True once nobody waits for the answer, so also after the end. Triton tells
  // of a cancellation from 23.10 on.
  bool cancelled() const;

  const Parameters& parameters() const;
  Sequence sequence() const;

  // With iterative_sequence: when this step ends, Triton batches the request
  // again, and sequence().state() is kept for it.
  void reschedule() const;

  // Goes out with the next response.
  template <typename T>
  void setResponseParameter(std::string_view key, const T& value) const
  {
    addResponseParameter(Parameter(key, value));
  }

  // Like Context::model, but cancellation and tracing pass down from this
  // request even in runBatch or on another thread.
  Model model(std::string_view name, std::int64_t version = -1) const;

 protected:
  const detail::RequestRef& ref() const noexcept { return request_; }

 private:
  void addResponseParameter(Parameter parameter) const;
  const Parameter* findParameter(std::string_view key) const;
  [[noreturn]] static void missingParameter(std::string_view key);
  friend ParameterReader;
  friend detail::Stacking detail::stackingOf(const Request& request);
  friend void detail::stopStacking(
      const Request& request, const std::string& output);

  detail::RequestRef request_;
};

}  // namespace triton_pipeline
