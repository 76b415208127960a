// The models that the client's tests call.
#include <triton_pipeline/pipeline.h>
#include <unistd.h>

#include <thread>

namespace tp = triton_pipeline;

namespace {

constexpr auto N = tp::Dim<'N'>;

struct TaggerInputs {
  tp::Input<float, N, 3> hits{"HITS"};
  tp::OptionalInput<float> offset{"OFFSET"};
};

struct TaggerOutputs {
  tp::Output<std::int64_t, N> labels{"LABELS"};
  tp::Output<float, N, 3> sameHits{"SAME_HITS"};
};

// Written for one caller: it has a global that it makes, uses and frees.
std::vector<std::int64_t>* scratch = nullptr;

class Tagger : public tp::Pipeline<TaggerInputs, TaggerOutputs> {
 public:
  void initializePipeline() override
  {
    scratch = new std::vector<std::int64_t>;
  }
  void finalizePipeline() override { delete std::exchange(scratch, nullptr); }

  void runPipeline(const TaggerInputs& in, TaggerOutputs& out) override
  {
    const std::string refusal = request().parameter("refuse", "");
    if (!refusal.empty()) {
      throw tp::InvalidArgument(refusal);
    }
    scratch->clear();
    for (std::size_t i = 0; i < in.hits.extent(0); ++i) {
      const float sum = in.hits(i, 0) + in.hits(i, 1) + in.hits(i, 2);
      scratch->push_back(
          static_cast<std::int64_t>(sum + in.offset.value_or(0)));
    }
    std::this_thread::sleep_for(
        std::chrono::microseconds(request().parameter("sleep_us", 0)));
    out.labels.assign(*scratch);
    if (in.offset) {
      out.sameHits.omit();
    } else {
      out.sameHits.assign(in.hits);
    }
    request().setResponseParameter("process", getpid());
    request().setResponseParameter("id", std::string(request().id()));
    request().setResponseParameter("scale", request().parameter("scale", 1.0));
  }
};

struct TextInputs {
  tp::Input<tp::Bytes, tp::Batch, -1> words{"words \"é\"?\?/"};
  tp::Input<bool, tp::Batch, 4> flags{"class"};
};

struct TextOutputs {
  tp::Output<tp::Bytes, tp::Batch, -1> words{"RESULT"};
  tp::Output<bool, tp::Batch, 4> flags{"2D"};  // the config reshapes it
};

void text(const TextInputs& in, TextOutputs& out)
{
  out.words.assign(in.words);
  out.flags.assign(in.flags);
}

struct Number {
  tp::Input<std::int64_t> value{"VALUE"};
};

struct Answer {
  tp::Output<std::int64_t> value{"ANSWER"};
};

// Counts up to VALUE, with an error in place of 3.
class Count : public tp::Pipeline<Number, Answer> {
 public:
  void runPipeline(const Number& in, Answer& out) override
  {
    for (std::int64_t i = 0; i < in.value() && !request().cancelled(); ++i) {
      if (i == 3) {
        request().sendError(tp::InvalidArgument("no three"));
      } else {
        out.value.set(i);
        send(out);
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(i < 5 ? 0 : 20));
    }
  }
};

// Appends each step's digit, so that the order shows.
void digits(const Number& in, Answer& out, tp::Context& context)
{
  auto& number = context.request().sequence().state<std::int64_t>();
  number = 10 * number + in.value();
  out.value.set(number);
}

void relay(const Number& in, Answer& out, tp::Context& context)
{
  const std::vector<float> hit(3, static_cast<float>(in.value()));
  const tp::Result result =
      context.model("tagger").infer({{"HITS", hit, {1, 3}}}).get();
  out.value.set(result.output<std::int64_t, 1>("LABELS")(0));
}

}  // namespace

TRITON_PIPELINE(Tagger)
TRITON_PIPELINE(Count)
TRITON_PIPELINE_FUNCTION(text)
TRITON_PIPELINE_FUNCTION(digits)
TRITON_PIPELINE_FUNCTION(relay)
