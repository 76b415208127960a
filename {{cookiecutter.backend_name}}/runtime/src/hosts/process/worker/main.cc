// A worker: one instance of a pipeline, in a process of its own. All of the
// pipeline's functions run on its main thread.
#include <fcntl.h>
#include <pthread.h>
#include <sys/prctl.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "crash/report.h"
#include "engine/engine.h"
#include "hosts/process/worker/remote_exchange.h"
#include "hosts/process/worker/remote_host.h"

namespace triton_pipeline::detail {
namespace {

// The proxy knows of this process's end when its sockets close, so no child of
// the pipeline's may keep them open.
void keepFilesFromChildren()
{
  for (int file = kWorkSocket; file < kFirstUnusedFile; ++file) {
    fcntl(file, F_SETFD, FD_CLOEXEC);
  }
  pthread_atfork(nullptr, nullptr, [] {
    // Only once: in a child's child, these numbers are the child's own files.
    static int file = kWorkSocket;
    for (; file < kFirstUnusedFile; ++file) {
      close(file);
    }
  });
}

// systemd and Slurm signal the server and its workers at once. The server then
// finishes the requests under way, and ends us. Unlike SIG_IGN, a handler does
// not pass to the programs that the pipeline starts.
void outliveShutdownSignals()
{
  for (const int signal : {SIGTERM, SIGINT}) {
    std::signal(signal, [](int /*signal*/) {});
  }
  pthread_atfork(nullptr, nullptr, [] {
    std::signal(SIGTERM, SIG_DFL);
    std::signal(SIGINT, SIG_DFL);
  });
}

// At first glibc gives freed memory back at once, so each request would fault
// its pages in again. Once it has seen a large block freed, as it has in the
// server, it keeps twice that much. Unlike mallopt, this yields to the user's
// own settings.
void keepFreedMemory()
{
  void* volatile block = std::malloc(std::size_t{16} << 20U);
  std::free(block);
}

[[noreturn]] void describe(Link& link, Reader& order)
{
  const Signature signature = signatureOf(findRegistration(order.text()));
  const std::vector<TensorSpec> inputs(
      signature.inputs.begin(), signature.inputs.end());
  const std::vector<TensorSpec> outputs(
      signature.outputs.begin(), signature.outputs.end());
  link.tell(Say::Begun, [&](Writer& out) {
    out.put(
        std::exception_ptr(), signature.pipeline, signature.takesBatches,
        signature.defers, signature.anyInputs, signature.anyOutputs, inputs,
        outputs);
  });
  _exit(0);
}

ModelConfig configFrom(Reader& order)
{
  ModelIdentity identity{
      order.string(), order.number<std::int64_t>(), order.string(),
      order.string()};
  Json json = Json::parse(order.text());
  Signature signature = signatureOf(findRegistration(pipelineNamedIn(json)));
  ModelConfig config = readConfig(
      std::move(identity), std::move(json), std::move(signature), false);
  // These two are the proxy's to do.
  config.settings.dumpFolder.clear();
  config.settings.exitOnFatal = false;
  return config;
}

void serve(Link& link, RemoteHost& host, Reader& order)
{
  // No log level is on yet: what a model says as it loads, the proxy's has
  // said.
  LoadedModel model(host, configFrom(order));
  host.setLogLevels(order.number<std::uint8_t>());
  if (model.config().settings.reportCrashes) {
    reportAllCrashes(kEventsSocket);
  }
  RemoteRequests requests(link, model.config());
  const auto device = order.number<int>();
  Engine engine(model, order.string(), device, [&model](const Device& own) {
    return std::make_unique<Mover>(own, model.config().pinning);
  });
  link.tell(Say::Begun, [](Writer& out) { out.put(std::exception_ptr()); });
  const std::exception_ptr error = attempt([&] {
    while (link.awaitWork(order)) {
      host.setLogLevels(order.number<std::uint8_t>());
      const bool apart = order.flag();
      const Exchanges batch = requests.readBatch(order);
      const std::size_t step = apart ? 1 : batch.size();
      for (std::size_t first = 0; first < batch.size(); first += step) {
        requests.expectEnds(step);
        link.beginBatch();
        const Execution done = engine.execute({batch.begin() + first, step});
        link.endBatch(
            done.rows, done.timing.computeStart, done.timing.computeEnd);
      }
    }
  });
  if (error) {
    endWorker(Failure(error).message());
  }
}

}  // namespace
}  // namespace triton_pipeline::detail

int main(int count, char** words)
{
  using namespace triton_pipeline::detail;
  if (count != 2) {
    std::fputs(
        "Triton starts this program. To run the pipeline by hand, use "
        "run_pipeline.\n",
        stderr);
    return 2;
  }
  if (std::string_view(words[1]) != kProtocol) {
    endWorker(FixedText({"the worker is of ", kProtocol,
                         ", and the backend in the server of ", words[1],
                         "; restart the server"})
                  .view());
  }
  const std::string_view path = words[0];
  prctl(PR_SET_NAME, words[0] + path.rfind('/') + 1);
  keepFilesFromChildren();
  outliveShutdownSignals();
  keepFreedMemory();

  // Never destroyed: the pipeline's threads may outlast main.
  static auto* const link = new Link;
  static auto* const host = new RemoteHost(*link);
  const std::exception_ptr error = attempt([] {
    Reader order;
    if (!link->awaitWork(order)) {
      return;
    }
    if (order.kind == Say::Describe) {
      describe(*link, order);
    } else {
      serve(*link, *host, order);
    }
  });
  if (error) {
    attempt(
        [&] { link->tell(Say::Begun, [&](Writer& out) { out.put(error); }); });
  }
  allowExit();
  return error ? 1 : 0;
}
