// A copy of one request and of its responses, made while it runs.
#pragma once

#include "services/dump_folder.h"

namespace triton_pipeline::detail {

struct Recording;

// What went wrong with one, as the label of a metric.
inline constexpr const char* kNoMemory = "memory";
inline constexpr const char* kNotReplayable = "cancelled_or_malformed";

class RecordedRequest {
 public:
  // `bytesHeld` counts the memory of all of a model's copies.
  RecordedRequest(
      std::shared_ptr<Recording> of, std::size_t number, bool isWanted,
      std::atomic<std::size_t>& bytesHeld)
      : recording(std::move(of)),
        step(number),
        wanted(isWanted),
        bytesHeld_(bytesHeld)
  {
  }
  RecordedRequest(const RecordedRequest&) = delete;
  RecordedRequest& operator=(const RecordedRequest&) = delete;
  ~RecordedRequest() { bytesHeld_ -= bytes_; }

  // None of these throws; they set `problem`. An output is copied when its
  // response is about to be sent.
  void noteInputsRead() noexcept { inputsRead_ = true; }
  void noteOutput(
      const Port& port, const Shape& shape, const Memory& memory) noexcept;
  void noteParameter(const Parameter& parameter) noexcept;
  void copyResponse(const std::exception_ptr& failure) noexcept;
  void copyRest(Exchange& exchange) noexcept;

  // As DumpFolder::save. `facts` is an object of further members for the
  // manifest.
  int save(DumpFolder& folder, Json facts, FixedText& dump) const;

  bool failed() const noexcept { return !error_.empty(); }

  std::shared_ptr<Recording> recording;  // until it has ended
  const std::size_t step;
  bool wanted;
  const std::uint64_t start = nowNs();
  double seconds = 0;
  const char* problem = nullptr;

 private:
  struct OpenOutput {
    const Port* port;
    InputData data;
  };

  template <typename Work>
  void carefully(Work work) noexcept;
  void reserve(std::size_t bytes);
  InputData copyOf(InputData tensor);

  std::atomic<std::size_t>& bytesHeld_;
  std::size_t bytes_ = 0;
  std::vector<std::unique_ptr<Block>> blocks_;

  bool inputsRead_ = false;
  std::vector<OpenOutput> openOutputs_;
  Parameters openParameters_;
  Json replies_{Json::Kind::Array};
  std::vector<InputData> outputs_;

  std::vector<InputData> inputs_;
  std::vector<std::uint8_t> requested_;
  SequenceStep sequence_;
  std::string id_;
  Parameters parameters_;
  bool streaming_ = false;
  std::string error_;
};

}  // namespace triton_pipeline::detail
