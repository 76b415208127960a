// The client over gRPC. This is only compiled.
#include <frozen/client.h>

namespace tp = triton_pipeline;

std::int64_t firstLabel(const std::string& servers, const std::string& spare)
{
  tp::ClientOptions options;
  options.attempts = 5;
  options.waitForServer = std::chrono::seconds(1);
  options.fallback = tp::Client(spare);
  options.timeout = std::chrono::milliseconds(500);
  options.cancelOnServer = true;
  options.maxInFlight = 8;
  options.connectionsPerServer = 2;
  options.token = [] { return std::string("sesame"); };
  options.headers = {{"x-site", "north"}};
  options.compression = decltype(options.compression)::Deflate;
  options.compression = decltype(options.compression)::Gzip;
  options.tlsCa = "ca.pem";
  options.tlsCert = "cert.pem";
  options.tlsKey = "key.pem";
  const tp::Client client(servers, options);
  client.model("frozen").unload();
  client.model("frozen").load();

  frozen::sums::Inputs step;
  step.x = 1;
  frozen::sums::Model(client).infer(step).cancel();

  frozen::Inputs in;
  in.hits = {1, 2, 3};
  return frozen::Model(client).infer(in).get().labels(0);
}

int main(int count, char** words)
{
  return count == 3 ? static_cast<int>(firstLabel(words[1], words[2])) : 2;
}
