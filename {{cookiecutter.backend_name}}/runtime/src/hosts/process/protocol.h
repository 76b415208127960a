// What a proxy in the server and its worker say to each other.
//
// The worker's main thread gets batches on the `work` socket, and speaks there
// until each is Done, so the server's thread for that instance reads it with no
// other thread between. Requests that may not share a call are each Done by
// themselves, in order, so that the proxy knows which one a worker died of.
// All else goes over `side`, where each message is
// answered before the next, and so keeps its order with those on `work`. What
// other models answer arrives on `events`; back over that go the worker's last
// words. Requests' tensors lie in two shared files, one for each direction.
#pragma once

#include <triton_pipeline/version.h>

#include <cstdint>

namespace triton_pipeline::detail {

// The worker's one argument. Change the number with any message.
inline constexpr const char* kProtocol =
    "triton_pipeline " TRITON_PIPELINE_VERSION " protocol 5";

// Either side may be the first to notice.
inline constexpr const char* kSocketsClosed =
    "the pipeline closed the worker's sockets";

// The worker's descriptors.
enum WorkerFile : int {
  kWorkSocket = 3,
  kSideSocket,
  kEventsSocket,
  kInputsFile,
  kOutputsFile,
  kProgramFile,
  kFirstUnusedFile,
};

enum class Say : std::uint8_t {
  // To the worker
  Describe,
  Start,
  Execute,
  Reply,
  // To the worker, of a call
  CallResult,
  CallEmptyEnding,
  CallFailed,
  CallEnded,
  // From the worker, of itself
  Begun,  // an error, or else after Describe the signature
  Done,
  // Of a request
  Send,
  Span,
  Returned,
  Finish,
  AskCancelled,
  AskTimeout,
  AskTraceContext,
  // For the server's services
  Log,
  Readiness,
  MakeSeries,
  AddToSeries,
  SetSeries,
  Observe,
  ReadSeries,
  Submit,
  CancelCall,
  Unblocked,
  AskModelReady,
  SetModelLoaded,
};

}  // namespace triton_pipeline::detail
