// What a damaged worker might say, given to the proxy's own handlers.
#include <triton_pipeline/pipeline.h>

#include <list>

#include "hosts/local/local_config.h"
#include "hosts/local/local_exchange.h"
#include "hosts/local/local_host.h"
#include "hosts/process/proxy/worker_services.h"
#include "properties.h"

namespace triton_pipeline::detail {
namespace {

struct Inputs {
  Input<int, Batch> x{"X"};
};
struct Outputs {
  Output<float, Batch, -1, 2> numbers{"NUMBERS"};
  Output<Bytes, Batch, -1> words{"WORDS"};
};

void neverRun(const Inputs& /*in*/, Outputs& /*out*/) {}
TRITON_PIPELINE_FUNCTION(neverRun)

// Its process has ended; only its sockets and shared files are used.
Child& child()
{
  static const WorkerProgram program("/bin/true");
  static Child ended(program);
  [[maybe_unused]] static const Segment zeros = ended.outputs.acquire(1);
  return ended;
}

// Requests 1 to 3: a plain one, a stream, and a step of an iterative stream.
std::list<LocalExchange> requestsFor(const ModelConfig& config)
{
  static const Tensors inputs{{"X", std::vector{1}}};
  static const CallOptions options;
  std::list<LocalExchange> all;
  for (const bool stream : {false, true, true}) {
    all.emplace_back(config, inputs, options, stream).readTensors();
  }
  all.back().iterative = true;
  return all;
}

// Each message is its kind and its length, in a byte each, and then its fields.
bool handleAll(
    std::string_view input, OpenRequests& open, WorkerServices& services)
{
  while (input.size() >= 2) {
    const std::string_view fields =
        input.substr(2, static_cast<unsigned char>(input[1]));
    Reader message(
        {fields.size(), static_cast<unsigned char>(input[0]), 0}, fields);
    input.remove_prefix(2 + fields.size());
    Writer reply(Say::Reply);
    try {
      if (message.kind == Say::Begun) {
        Signature signature;
        const std::vector<TensorSpec> inputs = message.specs();
        addPorts(signature, inputs, message.specs());
      } else if (!open.handle(message, reply)) {
        services.handle(message, reply);
      }
    } catch (const Garbled&) {
      return false;
    } catch (const Error&) {
      return false;
    }
  }
  return true;
}

}  // namespace

bool believesWorker(std::string_view input)
{
  static const RunnerOptions options;
  static const ModelConfig config = localConfig(options).model;
  LocalHost host(options);
  LoadedModel model(host, config);
  const Device device(kHost);
  const Mover mover(device, {});
  OpenRequests open(model, mover, child());
  WorkerServices services(model, child(), open);

  std::list<LocalExchange> requests = requestsFor(model.config());
  std::vector<Exchange*> batch;
  for (LocalExchange& each : requests) {
    batch.push_back(&each);
  }
  Writer order(Say::Execute);
  bool taken = false;
  open.add({batch.data(), batch.size()}, order, taken);
  const bool believed = handleAll(input, open, services);

  // Each request has ended, or else is still there to be failed: wait()
  // returns.
  for (std::uint64_t number = 1; number <= batch.size(); ++number) {
    Writer finish(Say::Finish);
    const std::uint64_t none = 0;
    finish.put(
        number, none, none, false, none, none,
        std::make_exception_ptr(Error("")));
    const std::string_view fields =
        finish.bytes().substr(sizeof(MessageHeader));
    handleAll(
        std::string{
            static_cast<char>(Say::Finish), static_cast<char>(fields.size())}
            .append(fields),
        open, services);
  }
  for (LocalExchange& each : requests) {
    each.wait();
  }
  return believed;
}

}  // namespace triton_pipeline::detail
