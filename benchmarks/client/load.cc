// load WHERE MODEL BYTES THREADS SECONDS: prints the echoes a second. WHERE is
// an address, or the model repository for local calls.
#include <triton_pipeline/client.h>

#include <cstdio>
#include <numeric>

namespace tp = triton_pipeline;

namespace {

using Clock = std::chrono::steady_clock;

tp::Client connect(const char* where)
{
#ifdef WITH_LOCAL
  if (where[0] == '/') {
    return tp::Client::local(where);
  }
#endif
  return tp::Client(where);
}

// The input is borrowed, as a framework's would be, so each call copies it.
double echoesPerSecond(
    const tp::Model& model, std::size_t count, double seconds)
{
  std::vector<std::int32_t> values(count);
  std::iota(values.begin(), values.end(), 1);
  const tp::View<const std::int32_t, 1> view(values.data(), count);
  const tp::Result first = model.infer({{"INPUT0", view}}).get();
  const auto echoed = first.output<std::int32_t, 1>("OUTPUT0");
  if (!std::equal(echoed.begin(), echoed.end(), view.begin(), view.end())) {
    throw std::runtime_error("the echo is wrong");
  }
  const Clock::time_point start = Clock::now();
  std::chrono::duration<double> taken{0};
  int calls = 0;
  for (; taken.count() < seconds; ++calls, taken = Clock::now() - start) {
    model.infer({{"INPUT0", view}}).get();
  }
  return calls / taken.count();
}

}  // namespace

int main(int /*count*/, char** words)
{
  try {
    const tp::Model model = connect(words[1]).model(words[2]);
    std::vector<std::future<double>> threads(std::stoul(words[4]));
    for (std::future<double>& thread : threads) {
      thread = std::async(
          std::launch::async, echoesPerSecond, model, std::stoul(words[3]) / 4,
          std::stod(words[5]));
    }
    double rate = 0;
    for (std::future<double>& thread : threads) {
      rate += thread.get();
    }
    std::printf("%f\n", rate);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
