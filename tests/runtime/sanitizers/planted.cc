// Faults that the sanitizers must report.
#include <triton_pipeline/pipeline.h>

#include <atomic>
#include <climits>
#include <thread>

namespace tp = triton_pipeline;

namespace {

struct Inputs {
  tp::Input<std::int32_t> x{"X"};
};
struct Outputs {
  tp::Output<std::int32_t> y{"Y"};
};

void innocent(const Inputs& in, Outputs& out)
{
  out.y.set(in.x());
}

void leak(const Inputs& in, Outputs& out)
{
  // Several, as a stale pointer on some stack can keep one reachable.
  for (int i = 0; i < 10; ++i) {
    static_cast<void>(new int(in.x()));  // NOLINT: planted
  }
  innocent(in, out);
}

void overrun(const Inputs& in, Outputs& out)
{
  const std::vector<int> values(1);
  out.y.set(*(values.data() + in.x()));
}

void overflow(const Inputs& in, Outputs& out)
{
  out.y.set(in.x() + INT_MAX);
}

void race(const Inputs& in, Outputs& out)
{
  int shared = 0;
  std::atomic<bool> written = false;  // relaxed, so it orders nothing
  std::thread other([&] {
    shared = in.x();
    written.store(true, std::memory_order_relaxed);
  });
  while (!written.load(std::memory_order_relaxed)) {
    std::this_thread::yield();
  }
  out.y.set(shared);
  other.join();
}

}  // namespace

TRITON_PIPELINE_FUNCTION(innocent)
TRITON_PIPELINE_FUNCTION(leak)
TRITON_PIPELINE_FUNCTION(overrun)
TRITON_PIPELINE_FUNCTION(overflow)
TRITON_PIPELINE_FUNCTION(race)
