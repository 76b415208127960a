// Saves a share of a model's requests with their answers, and those that are
// slow. A request's thread only copies; the files are written by another.
#pragma once

#include <map>
#include <set>

#include "core/task_timer.h"
#include "hosts/triton/recorded_request.h"

namespace triton_pipeline::detail {

// A request, or a whole sequence.
struct Recording {
  bool wanted = false;
  const char* dropped = nullptr;  // why
  bool counted = false;           // as dropped
  // The steps that wait for a later one to be slow.
  std::vector<std::shared_ptr<RecordedRequest>> undecided;

  bool hasFiles = false;             // or soon will
  std::vector<std::string> folders;  // for the writing thread
};

class Recorder {
 public:
  Recorder(LoadedModel& model, std::string build);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder() { writer_.drain(); }

  // Once its sequence is known. Null where it will not be recorded.
  std::shared_ptr<RecordedRequest> begin(const Exchange& exchange) noexcept;

  // Before the last response is sent, unless the request is rescheduled.
  void end(
      const std::shared_ptr<RecordedRequest>& request,
      Exchange& exchange) noexcept;

 private:
  std::shared_ptr<RecordedRequest> beginSequenceStep(const Exchange& exchange);
  std::shared_ptr<RecordedRequest> beginRecording();
  void forgetIdleSequences();

  void queue(
      const std::shared_ptr<Recording>& recording,
      std::shared_ptr<RecordedRequest> request);
  const char* write(
      Recording& recording, const RecordedRequest& request) noexcept;
  void drop(
      const std::shared_ptr<Recording>& recording, const char* why) noexcept;

  struct OpenSequence {
    std::shared_ptr<Recording> recording;
    std::size_t steps;
    std::uint64_t lastSeen;
    std::shared_ptr<RecordedRequest>
        iterative;  // one request, for all its steps
  };

  LoadedModel& model_;
  const Settings& settings_;
  const std::string build_;
  DumpFolder folder_;
  std::atomic<std::uint64_t> seen_{0};
  std::atomic<std::size_t> bytesHeld_{0};

  std::mutex mutex_;  // of these, and of what a Recording's requests share
  std::map<SequenceId, OpenSequence> sequences_;
  std::uint64_t sweptAt_ = 0;
  std::set<std::string_view> reasons_;  // for dropping, which have been logged

  Series& recorded_;
  TaskTimer writer_;
};

}  // namespace triton_pipeline::detail
