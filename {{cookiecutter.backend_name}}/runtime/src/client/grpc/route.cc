#include "client/grpc/route.h"

#include <random>

#include "client/grpc/messages.h"
#include "core/failure.h"

namespace triton_pipeline::detail {
namespace {

bool agree(const TensorSpec& ours, const TensorSpec& theirs)
{
  const auto sameExtent = [](std::int64_t a, std::int64_t b) {
    return a == b || a == -1 || b == -1;
  };
  return ours.type == theirs.type &&
         std::equal(
             ours.dims.begin(), ours.dims.end(), theirs.dims.begin(),
             theirs.dims.end(), sameExtent);
}

void requireAll(
    const char* role, const std::vector<TensorSpec>& expected,
    const std::vector<TensorSpec>& served, const std::string& server)
{
  for (const TensorSpec& ours : expected) {
    const auto theirs = std::find_if(
        served.begin(), served.end(),
        [&](const TensorSpec& each) { return each.name == ours.name; });
    if (theirs == served.end() || !agree(ours, *theirs)) {
      refuse(
          {role, " \"", ours.name, "\": this client was built for ", ours.type,
           " ", ours.dims, ", and ", server, " has ",
           theirs == served.end() ? "none of that name"
                                  : concat({theirs->type, " ", theirs->dims}),
           "; build the client from the model that is served"});
    }
  }
}

}  // namespace

// SuperSONIC's proxy sheds load by failing RepositoryIndex with CANCELLED. Any
// other failure may only mean that the server restricts that call.
void Route::checkIfDue()
{
  if (isUp() || checking_ || Clock::now() < checkAt_) {
    return;
  }
  checking_ = true;
  const auto onEnd = [this](const grpc::Status& status) {
    if (status.error_code() == grpc::StatusCode::CANCELLED ||
        status.error_code() == grpc::StatusCode::DEADLINE_EXCEEDED) {
      endCheck(errorOf(status, connection_.server()));
    } else {
      askForMetadata();
    }
  };
  connection_.start(
      {"RepositoryIndex", encodeEmpty(), [](grpc::ByteBuffer&) {}, onEnd});
}

void Route::askForMetadata()
{
  const auto answer = std::make_shared<grpc::ByteBuffer>();
  const auto keep = [answer](grpc::ByteBuffer& bytes) { answer->Swap(&bytes); };
  const auto onEnd = [this, answer](const grpc::Status& status) {
    if (!status.ok()) {
      endCheck(errorOf(status, connection_.server()));
    } else if (const auto error = attempt([&] {
                 tensors_ = decodeMetadata(*answer);
               })) {
      endCheck(Error(Failure(error).message()));
    } else {
      endCheck(std::nullopt);
    }
  };
  connection_.start({"ModelMetadata", encodeModelQuery(model_), keep, onEnd});
}

void Route::endCheck(const std::optional<Error>& error)
{
  checking_ = false;
  outage_.reset();
  if (error) {
    noteOutage(*error);
  }
  onChecked_();
}

void Route::noteOutage(const Error& error)
{
  if (outage_) {
    return;  // the other calls that were in flight say the same
  }
  tensors_.reset();
  outage_ = Outage{error, Clock::now()};
  // Up to 2 s, and at random, so that a cluster's jobs do not return together.
  failures_ = std::min(failures_ + 1, 6U);
  const unsigned longest = 32U << failures_;
  std::random_device random;
  checkAt_ = Clock::now() +
             std::chrono::milliseconds(
                 std::uniform_int_distribution(longest / 2, longest)(random));
}

void Route::requireTensors(const ExpectedTensors& expected) const
{
  if (tensors_) {
    requireAll(
        "input", expected.inputs, tensors_->inputs, connection_.server());
    requireAll(
        "output", expected.outputs, tensors_->outputs, connection_.server());
  }
}

}  // namespace triton_pipeline::detail
