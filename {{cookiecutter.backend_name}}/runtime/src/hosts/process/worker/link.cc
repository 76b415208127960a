#include "hosts/process/worker/link.h"

#include <cstdio>

#include "core/files.h"
#include "crash/report.h"

namespace triton_pipeline::detail {

bool Link::awaitWork(Reader& message)
{
  return work_.receive(message) == Channel::Got::Message;
}

void Link::endBatch(
    std::uint64_t rows, std::uint64_t computeStart, std::uint64_t computeEnd)
{
  workOut_.begin(Say::Done).put(rows, computeStart, computeEnd);
  flush(work_, workOut_);
  working_ = std::thread::id();
}

void Link::flush(const Channel& channel, Writer& out)
{
  if (!channel.send(out)) {
    endWorker(kSocketsClosed);
  }
  out.clear();
}

Reader Link::awaitReply(Channel& channel, Writer& out)
{
  flush(channel, out);
  Reader reply;
  if (channel.receive(reply) != Channel::Got::Message) {
    endWorker(kSocketsClosed);
  }
  if (const std::exception_ptr error = reply.error()) {
    std::rethrow_exception(error);
  }
  return reply;
}

void endWorker(std::string_view lastWords) noexcept
{
  writeAll(kEventsSocket, lastWords);
  if (ftrylockfile(stdout) == 0) {
    std::fflush(stdout);
  }
  _exit(kFailureStatus);
}

}  // namespace triton_pipeline::detail
