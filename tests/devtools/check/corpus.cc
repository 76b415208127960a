// Pipelines with one planted bug each, and sound ones that look suspicious.
// corpus.py makes a model of each, and says what `dev check` must find.
#include <fcntl.h>
#include <triton_pipeline/pipeline.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <numeric>
#include <random>

namespace tp = triton_pipeline;

// NOLINTBEGIN(bugprone-random-generator-seed): the seeds are meant
namespace {

struct In {
  tp::Input<float, -1> x{"X"};
};

struct Out {
  tp::Output<float, -1> y{"Y"};
};

struct RowsIn {
  tp::Input<float, tp::Batch, -1> x{"X"};
};

struct RowsOut {
  tp::Output<float, tp::Batch, -1> y{"Y"};
};

struct IntsIn {
  tp::Input<std::int32_t, -1> x{"X"};
};

using Floats = std::vector<float>;
using Plain = tp::Pipeline<In, Out>;

Floats valuesOf(const In& in)
{
  return {in.x.view().begin(), in.x.view().end()};
}

float sumOf(const Floats& values)
{
  return std::accumulate(values.begin(), values.end(), 0.0F);
}

void answer(Out& out, float value)
{
  out.y.assign(Floats{value});
}

void requireFinite(const Floats& values)
{
  for (const float value : values) {
    if (!std::isfinite(value) || std::abs(value) > 1e6F) {
      throw tp::InvalidArgument("X must be finite, and at most 1e6");
    }
  }
}

// Takes a while, and reads its argument throughout.
float smoothed(const Floats& values)
{
  float total = 0;
  for (int pass = 1; pass <= 20; ++pass) {
    total += sumOf(values) / static_cast<float>(pass);
  }
  return total;
}

// ---- repeats

void unseeded(const In& in, Out& out)
{
  std::mt19937 random(std::random_device{}());
  answer(out, sumOf(valuesOf(in)) + std::normal_distribution<float>()(random));
}

class KeptGenerator : public Plain {
 public:
  void runPipeline(const In& in, Out& out) override
  {
    answer(out, sumOf(valuesOf(in)) + static_cast<float>(random_() % 100));
  }

 private:
  std::mt19937 random_{1};
};

// Marks what this call has seen with a stamp, which wraps.
class NarrowStamp : public Plain {
 public:
  void runPipeline(const In& in, Out& out) override
  {
    const bool seen = unused_ == ++stamp_;
    answer(out, seen ? 0 : sumOf(valuesOf(in)));
  }

 private:
  std::uint8_t stamp_ = 0;
  std::uint8_t unused_ = 0;
};

class Reseeded : public Plain {
 public:
  void runPipeline(const In& in, Out& out) override
  {
    random_.seed(1);
    answer(out, sumOf(valuesOf(in)) + static_cast<float>(random_() % 100));
  }

 private:
  std::mt19937 random_;
};

void reportsItsTime(const In& in, Out& out, tp::Context& context)
{
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  context.request().setResponseParameter("at", now.count());
  answer(out, sumOf(valuesOf(in)));
}

// As threads would, it adds up in another order each time.
class AnyOrderOfTerms : public Plain {
 public:
  void runPipeline(const In& in, Out& out) override
  {
    Floats values = valuesOf(in);
    requireFinite(values);
    std::shuffle(values.begin(), values.end(), random_);
    for (float& value : values) {
      value = std::abs(value);
    }
    answer(out, values.size() > 1000 ? 0 : sumOf(values));
  }

 private:
  std::minstd_rand random_{std::random_device{}()};
};

// ---- order

class StaleTail : public Plain {
 public:
  void runPipeline(const In& in, Out& out) override
  {
    const Floats values = valuesOf(in);
    buffer_.resize(std::max(buffer_.size(), values.size()));
    std::copy(values.begin(), values.end(), buffer_.begin());
    answer(out, sumOf(buffer_));
  }

 private:
  Floats buffer_;
};

void scaleOfTheFirst(const In& in, Out& out)
{
  static const float scale = 1 + sumOf(valuesOf(in));
  answer(out, sumOf(valuesOf(in)) / scale);
}

class KeyedBySize : public Plain {
 public:
  void runPipeline(const In& in, Out& out) override
  {
    answer(out, sums_.emplace(in.x.size(), sumOf(valuesOf(in))).first->second);
  }

 private:
  std::map<std::size_t, float> sums_;
};

class DirtyAfterARefusal : public Plain {
 public:
  void runPipeline(const In& in, Out& out) override
  {
    for (const float value : valuesOf(in)) {
      requireFinite({value});
      kept_.push_back(value);
    }
    answer(out, sumOf(std::exchange(kept_, {})));
  }

 private:
  Floats kept_;
};

class TotalInAMember : public Plain {
 public:
  void runPipeline(const In& in, Out& out) override
  {
    total_ = request().sequence().start() ? 0 : total_;
    answer(out, total_ += sumOf(valuesOf(in)));
  }

 private:
  float total_ = 0;
};

// Like a C library, which says why it aborts.
void requireRoom(std::size_t count, std::size_t least, std::size_t most)
{
  if (count < least || count > most) {
    std::fputs(count < least ? "fit: too few\n" : "fit: no room\n", stderr);
    std::abort();  // HERE aborts
  }
}

// With the parameter `least`, a short event aborts at the same line, alone.
void sizedByTheFirst(const In& in, Out& out, tp::Context& context)
{
  static const std::size_t room = in.x.size();
  requireRoom(in.x.size(), context.parameter<std::size_t>("least", 0), room);
  answer(out, 0);
}

class LazyTable : public Plain {
 public:
  void runPipeline(const In& in, Out& out) override
  {
    float total = 0;
    for (std::size_t i = 0; i < in.x.size(); ++i) {
      const auto key = static_cast<int>(i % 500);
      total += in.x(i) * roots_.try_emplace(key, std::sqrt(key)).first->second;
    }
    answer(out, total);
  }

 private:
  std::map<int, float> roots_;
};

class ReusedBuffer : public Plain {
 public:
  void runPipeline(const In& in, Out& out) override
  {
    buffer_.assign(in.x.view().begin(), in.x.view().end());
    answer(out, sumOf(buffer_));
  }

 private:
  Floats buffer_;
};

void totalInTheState(const In& in, Out& out, tp::Context& context)
{
  auto& total = context.request().sequence().state<float>();
  answer(out, total += sumOf(valuesOf(in)));
}

// ---- instances

void staticScratch(const In& in, Out& out)
{
  static Floats scratch(256);
  const Floats values = valuesOf(in);
  for (std::size_t i = 0; i < scratch.size(); ++i) {
    scratch[i] = i < values.size() ? values[i] : 0;
  }
  answer(out, smoothed(scratch));
}

void workFor(int microseconds)
{
  const auto end = std::chrono::steady_clock::now() +
                   std::chrono::microseconds(microseconds);
  while (std::chrono::steady_clock::now() < end) {
  }
}

// Instances that take turns on a core seldom change places in the short part.
void briefScratch(const In& in, Out& out)
{
  static volatile float scratch = 0;
  scratch = sumOf(valuesOf(in));
  workFor(120);
  const float kept = scratch;
  workFor(2500);
  answer(out, kept);
}

void globalGenerator(const In& in, Out& out)
{
  std::srand(1);
  float total = sumOf(valuesOf(in));
  for (int i = 0; i < 200; ++i) {
    total += static_cast<float>(std::rand() % 10);
  }
  answer(out, total);
}

// For a model with one instance, whose pipeline no other model shares.
void oneGenerator(const In& in, Out& out)
{
  globalGenerator(in, out);
}

class SharedWorkspace : public Plain {
 public:
  void runPipeline(const In& in, Out& out) override
  {
    *workspace_ = valuesOf(in);
    answer(out, smoothed(*workspace_));
  }

 private:
  std::shared_ptr<Floats> workspace_ =
      context().shared<Floats>(tp::Scope::Model, [] { return Floats(); });
};

void lockedScratch(const In& in, Out& out)
{
  static std::mutex mutex;
  static Floats scratch;
  const std::lock_guard lock(mutex);
  scratch = valuesOf(in);
  answer(out, smoothed(scratch));
}

void scratchOfTheThread(const In& in, Out& out)
{
  thread_local Floats scratch;
  scratch = valuesOf(in);
  answer(out, smoothed(scratch));
}

void constantTable(const In& in, Out& out)
{
  static const Floats* const table = new Floats(100, 0.5F);
  answer(out, sumOf(valuesOf(in)) * smoothed(*table));
}

// ---- joining

template <typename Value>
void fill(const RowsIn& in, RowsOut& out, Value value)
{
  const auto x = in.x.view();
  const auto y = out.y.allocate(x.extent(1));
  for (std::size_t row = 0; row < x.extent(0); ++row) {
    for (std::size_t i = 0; i < x.extent(1); ++i) {
      y(row, i) = value(row, i);
    }
  }
}

void overTheWholeBatch(const RowsIn& in, RowsOut& out)
{
  const float total = sumOf({in.x.view().begin(), in.x.view().end()});
  fill(in, out, [&](auto row, auto i) { return in.x(row, i) / total; });
}

void firstRowOnly(const RowsIn& in, RowsOut& out)
{
  fill(in, out, [&](auto row, auto i) { return row == 0 ? in.x(0, i) : 0; });
}

class FailsTheWrongCall : public tp::Pipeline<RowsIn, RowsOut> {
 public:
  void runBatch(const Calls& calls) override
  {
    bool isBad = false;
    for (const auto& call : calls) {
      const auto x = call.in.x.view();
      isBad = isBad || std::isnan(sumOf({x.begin(), x.end()}));
      if (isBad) {
        call.fail(tp::InvalidArgument("X holds NaN"));
      } else {
        call.out.y.assign(call.in.x);
      }
    }
  }
};

class IdOfTheFirst : public tp::Pipeline<RowsIn, RowsOut> {
 public:
  void runBatch(const Calls& calls) override
  {
    for (const auto& call : calls) {
      call.request.setResponseParameter("id", (*calls.begin()).request.id());
      call.out.y.assign(call.in.x);
    }
  }
};

// Like a library that picks its kernel by the batch's size.
void roundsByBatch(const RowsIn& in, RowsOut& out)
{
  const auto x = in.x.view();
  const std::size_t count = x.extent(1);
  Floats sums(x.extent(0));
  for (std::size_t row = 0; row < sums.size(); ++row) {
    for (std::size_t i = 0; i < count; ++i) {
      sums[row] += 100 * (x(row, sums.size() > 1 ? i : count - 1 - i) - 0.5F);
    }
  }
  fill(in, out, [&](auto row, auto) { return sums[row]; });
}

void refusesABadRow(const RowsIn& in, RowsOut& out)
{
  requireFinite({in.x.view().begin(), in.x.view().end()});
  fill(in, out, [&](auto row, auto i) { return 2 * in.x(row, i); });
}

class EachCallByItself : public tp::Pipeline<RowsIn, RowsOut> {
 public:
  void runBatch(const Calls& calls) override
  {
    for (const auto& call : calls) {
      call.request.setResponseParameter("id", call.request.id());
      call.out.y.assign(call.in.x);
    }
  }
};

// ---- edges

void largestOfNone(const In& in, Out& out)
{
  const Floats values = valuesOf(in);
  answer(out, *std::max_element(values.begin(), values.end()));  // HERE empty
}

void dividesByAValue(const IntsIn& in, Out& out)
{
  int total = 0;
  for (const std::int32_t value : in.x.view()) {
    total = (total + 1000 / (value % 100 + 1)) % 1000;  // HERE divides
  }
  answer(out, static_cast<float>(total));
}

void wrapsAnAngle(const In& in, Out& out)
{
  volatile float angle = sumOf(valuesOf(in));
  while (angle > 3.14F) {
    angle = angle - 6.28F;
  }
  answer(out, angle);
}

void stopsAtAThousand(const In& in, Out& out)
{
  if (in.x.size() > 1000) {
    std::exit(1);  // HERE stops
  }
  answer(out, sumOf(valuesOf(in)));
}

void abortsOnNone(const In& in, Out& out)
{
  requireRoom(in.x.size(), 1, SIZE_MAX);
  answer(out, 0);
}

void refusesTheEdges(const In& in, Out& out)
{
  const Floats values = valuesOf(in);
  requireFinite(values);
  if (values.size() > 1000) {
    throw std::length_error("too many values");
  }
  answer(out, values.at(1));
}

void allPairs(const In& in, Out& out)
{
  const Floats values = valuesOf(in);
  float total = 0;
  for (const float one : values) {
    for (const float other : values) {
      total += one * other;
    }
  }
  answer(out, total);
}

class CountsUntilCancelled : public tp::Pipeline<IntsIn, Out> {
 public:
  void runPipeline(const IntsIn& in, Out& out) override
  {
    for (int i = 0; !in.x.empty() && i < in.x(0); ++i) {
      answer(out, static_cast<float>(i));
      if (!send(out)) {
        return;
      }
    }
  }
};

// ---- memory

void readsPastTheEnd(const In& in, Out& out)
{
  const Floats values = valuesOf(in);
  const float* const data = values.data();
  float rises = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    rises += data[i + 1] > data[i] ? 1.0F : 0.0F;  // HERE past
  }
  answer(out, std::min(rises, 0.0F));
}

void keepsAReference(const In& in, Out& out)
{
  Floats values{sumOf(valuesOf(in))};
  const float* const first = values.data();
  values.resize(1000);
  answer(out, *first > 0 ? 0 : values[1]);  // HERE freed
}

void overflowsASum(const IntsIn& in, Out& out)
{
  std::int32_t total = 0;
  for (const std::int32_t value : in.x.view()) {
    total += value;  // HERE overflows
  }
  answer(out, static_cast<float>(total));
}

struct PairIn {
  tp::Input<float, -1> x{"X"};
  tp::Input<float, -1> weights{"W"};
};

void takesOneLength(const PairIn& in, Out& out)
{
  const Floats weights(in.weights.begin(), in.weights.end());
  const float* const data = weights.data();
  float total = 0;
  for (std::size_t i = 0; i < in.x.size() && !weights.empty(); ++i) {
    total += in.x(i) * data[i];  // HERE shorter
  }
  answer(out, total);
}

// The C library has no frame pointers.
void leaksInALibrary(const In& in, Out& out)
{
  char* text = nullptr;
  const int length = asprintf(&text, "%zu", in.x.size());  // HERE library
  answer(out, static_cast<float>(length));
}

void wrapsUnsigned(const IntsIn& in, Out& out)
{
  std::uint32_t hash = 0;
  for (const std::int32_t value : in.x.view()) {
    hash = hash * 2654435761U + static_cast<std::uint32_t>(value);
  }
  answer(out, static_cast<float>(hash % 1000));
}

void boundedArray(const In& in, Out& out)
{
  float first[16] = {};
  const std::size_t count = std::min<std::size_t>(in.x.size(), 16);
  std::copy_n(in.x.data(), count, first);
  answer(out, first[0] + first[15]);
}

class LosesItsSetUp : public Plain {
 public:
  void initializePipeline() override { std::puts(strdup("started")); }
  void runPipeline(const In& in, Out& out) override { out.y.assign(in.x); }
};

// ---- growth

void leaks(const In& in, Out& out)
{
  answer(out, smoothed(*new Floats(valuesOf(in))));  // HERE leaks
}

class KeepsAHistory : public Plain {
 public:
  void runPipeline(const In& in, Out& out) override
  {
    sums_.push_back(sumOf(valuesOf(in)));
    answer(out, sums_.back());
  }

 private:
  Floats sums_;
};

void leavesAFileOpen(const In& in, Out& out)
{
  open("/dev/null", O_RDONLY);
  out.y.assign(in.x);
}

// With no parameter `entries`, it has no limit.
class Cache : public Plain {
 public:
  void runPipeline(const In& in, Out& out) override
  {
    const Floats values = valuesOf(in);
    requireFinite(values);
    if (sums_.emplace(values, sumOf(values)).second) {
      keys_.push_back(values);
    }
    answer(out, sums_.at(values));
    if (keys_.size() > entries_) {
      sums_.erase(keys_.front());
      keys_.pop_front();
    }
  }

 private:
  std::size_t entries_ = context().parameter<std::size_t>("entries", SIZE_MAX);
  std::map<Floats, float> sums_;
  std::deque<Floats> keys_;
};

class FlushesItsLog : public Plain {
 public:
  void runPipeline(const In& in, Out& out) override
  {
    log_.resize(log_.size() % 20000);
    answer(out, log_.emplace_back(sumOf(valuesOf(in))));
  }

 private:
  std::deque<float> log_;
};

// ---- other kinds of model

class StreamsAnOldValue : public Plain {
 public:
  void runPipeline(const In& in, Out& out) override
  {
    answer(out, sumOf(valuesOf(in)));
    send(out);
    answer(out, largest_ = std::max(largest_, sumOf(valuesOf(in))));
  }

 private:
  float largest_ = 0;
};

// With the parameter `keeps`, it gives its callee's first answer to everyone.
class Caller : public Plain {
 public:
  void runPipeline(const In& in, Out& out) override
  {
    if (kept_.empty() || !context().parameter("keeps", false)) {
      const tp::Result result =
          context().model("refusesTheEdges").infer({{"X", in.x}}).get();
      kept_ = {result.output<float, 1>("Y")(0)};
    }
    out.y.assign(kept_);
  }

 private:
  Floats kept_;
};

struct EventsIn {
  tp::Input<float, -1> x{"X"};
  tp::Input<int, -1> offsets{"OFFSETS"};
};

void sumsAcrossEvents(const EventsIn& in, Out& out)
{
  std::partial_sum(
      in.x.begin(), in.x.end(), out.y.allocate(in.x.size()).begin());
}

void sumsWithinEvents(const EventsIn& in, Out& out)
{
  auto sums = out.y.appender();
  for (const auto event : tp::jagged(in.x, in.offsets)) {
    std::partial_sum(event.begin(), event.end(), std::back_inserter(sums));
  }
}

class Engine : public tp::Pipeline<tp::AnyInputs, tp::AnyOutputs> {
 public:
  void runPipeline(const tp::AnyInputs& in, tp::AnyOutputs& out) override
  {
    out[0].assign(in[0]);
  }
};

}  // namespace
// NOLINTEND(bugprone-random-generator-seed)
