// scenarios NAME WHERE: what must hold alike on servers and with WHERE=local.
#include <tagger/client.h>
#include <triton_pipeline/runner.h>

#include <atomic>
#include <list>
#include <thread>

namespace tp = triton_pipeline;
using namespace std::chrono_literals;

namespace {

std::string_view where;

tp::Client connect(const tp::ClientOptions& options = {})
{
  return where == "local" ? tp::Client::local() : tp::Client(where, options);
}

struct Hit {
  float x, y, z;
};

template <typename Work>
void expectError(tp::ErrorCode code, std::string_view text, Work work)
{
  try {
    work();
  } catch (const tp::Error& error) {
    if (error.code() != code ||
        std::string_view(error.what()).find(text) == std::string::npos) {
      throw;
    }
    return;
  }
  throw std::logic_error("no error with " + std::string(text));
}

template <typename Range>
bool equal(
    const Range& got, const std::vector<typename Range::value_type>& wanted)
{
  return std::equal(got.begin(), got.end(), wanted.begin(), wanted.end());
}

tagger::Inputs oneHit(int sum)
{
  tagger::Inputs in;
  in.hits = {static_cast<float>(sum), 0, 0};
  return in;
}

tp::CallOptions sleeping(std::chrono::microseconds time)
{
  tp::CallOptions options;
  options.parameters = {{"sleep_us", time.count()}};
  return options;
}

void inputForms()
{
  const tagger::Model model(connect());
  const auto labels = [&model](const auto& hits) {
    tagger::Inputs in;
    in.hits = hits;
    return model.infer(in).get().labels;
  };
  const float flat[] = {1, 2, 3, 4, 5, 6};
  const std::vector<Hit> rows = {{1, 2, 3}, {4, 5, 6}};
  TP_CHECK(equal(labels(flat), {6, 15}));
  TP_CHECK(equal(labels(std::list<float>(flat, flat + 6)), {6, 15}));
  TP_CHECK(equal(labels(rows), {6, 15}));
  TP_CHECK(equal(labels(tp::View<const float, 2>(flat, 2, 3)), {6, 15}));
  TP_CHECK(equal(labels(tp::View<const Hit, 1>(rows.data(), 2)), {6, 15}));
  TP_CHECK(labels(std::vector<Hit>()).empty());
  expectError(tp::ErrorCode::InvalidArgument, "\"HITS\": 2 elements", [&] {
    labels(std::vector<float>(2));
  });
  expectError(tp::ErrorCode::InvalidArgument, "got FP32 [3,2]", [&] {
    labels(tp::View<const float, 2>(flat, 3, 2));
  });
  expectError(tp::ErrorCode::InvalidArgument, "model \"tagger\"", [&] {
    model.infer({}).get();
  });
}

void outputs()
{
  tagger::Inputs in;
  in.hits = {1, 2, 3, 4, 5, 6};
  tp::CallOptions options;
  options.requestId = "event 7";
  options.parameters = {{"scale", 0.1}};
  const tagger::Outputs out = tagger::Model(connect()).infer(in, options).get();
  const tp::View<const float, 2> view = out.sameHits;
  TP_CHECK(view(1, 2) == 6 && out.sameHits.rows<Hit>()(1).y == 5);
  TP_CHECK(out.parameter<std::string>("id") == "event 7");
  TP_CHECK(out.parameter<double>("scale") == 0.1);
  expectError(
      tp::ErrorCode::Internal, "\"LABELS\": index 2", [&] { out.labels(2); });

  in.hits = out.sameHits;
  in.offset = 10.0F;
  const tagger::Outputs next = tagger::Model(connect()).infer(in).get();
  TP_CHECK(equal(next.labels, {16, 25}) && !next.sameHits.has_value());
  expectError(tp::ErrorCode::Internal, "\"SAME_HITS\" has no value", [&] {
    next.sameHits.size();
  });

  options.outputs = {"SAME_HITS"};
  TP_CHECK(!tagger::Model(connect())
                .infer(oneHit(1), options)
                .get()
                .labels.has_value());
}

void textAndBatches()
{
  const tagger::odd_text::Model model(connect());
  tagger::odd_text::Inputs in;
  in.words = std::vector<std::string>{"", std::string("a\0\xff", 3)};
  in.classTensor = {true, false, false, true};
  const tagger::odd_text::Outputs one = model.infer(in).get();
  TP_CHECK(
      one.result.shape() == tp::Shape{1, 2} &&
      one.result(0, 1) == std::string_view("a\0\xff", 3));
  TP_CHECK(
      one.tensor2D.shape() == tp::Shape{1, 2, 2} && one.tensor2D(0, 1, 1) &&
      !one.tensor2D(0, 1, 0));

  in.words = "word";
  TP_CHECK(equal(model.infer(in).get().result, {"word"}));
  in.words.assign(std::vector{"a", "b"}, {2, 1});
  in.classTensor = std::vector<bool>(8, true);
  TP_CHECK(model.infer(in).get().result(1, 0) == "b");
}

void untyped()
{
  const tp::Client client = connect();
  std::vector<float> hits(3'000'000, 1);  // over gRPC's usual limit
  const tp::Model model = client.model("tagger", 1);
  tp::Future future = model.infer(
      {{"HITS", tp::View<const float, 2>(hits.data(), 1'000'000, 3)}});
  hits.assign(hits.size(), 0);
  const tp::Result result = future.get();
  TP_CHECK(equal(
      result.output<std::int64_t, 1>("LABELS"),
      std::vector<std::int64_t>(1'000'000, 3)));
  TP_CHECK(model.ready() && !client.model("absent").ready());

  const tp::Result relayed =
      client.model("relay")
          .infer({{"VALUE", std::vector<std::int64_t>{5}}})
          .get();
  TP_CHECK(relayed.output<std::int64_t, 1>("ANSWER")(0) == 15);
}

void errors()
{
  const tp::Client client = connect();
  tp::CallOptions options;
  options.parameters = {{"refuse", "too few hits"}};
  expectError(
      tp::ErrorCode::InvalidArgument, "model \"tagger\": too few hits",
      [&] { tagger::Model(client).infer(oneHit(1), options).get(); });
  expectError(tp::ErrorCode::NotFound, "model \"absent\"", [&] {
    client.model("absent").infer({}).get();
  });
  expectError(tp::ErrorCode::NotFound, "version 7", [&] {
    client.model("tagger", 7).infer({}).get();
  });
  expectError(tp::ErrorCode::InvalidArgument, "HITS", [&] {
    client.model("tagger")
        .infer({{"HITS", std::vector<double>(3), {1, 3}}})
        .get();
  });
  expectError(tp::ErrorCode::InvalidArgument, "is on the GPU", [&] {
    client.model("tagger")
        .infer({{"HITS", tp::DataType::UInt8, {1}, &options, 1, 0}})
        .get();
  });
  expectError(tp::ErrorCode::Unsupported, "model \"count\"", [&] {
    client.model("count")
        .infer({{"VALUE", std::vector<std::int64_t>{2}}})
        .get();
  });
  expectError(tp::ErrorCode::InvalidArgument, "model \"digits\"", [&] {
    client.model("digits")
        .infer({{"VALUE", std::vector<std::int64_t>{2}}})
        .get();
  });
  TP_CHECK(tagger::Model(client).infer(oneHit(4)).get().labels(0) == 4);
}

void callbacks()
{
  std::atomic<int> right{0};
  {
    tp::ClientOptions options;
    options.maxInFlight = 2;
    const tagger::Model model(connect(options));
    for (int i = 0; i < 200; ++i) {
      model.infer(oneHit(i), [&right, i](tagger::Future done) {
        right += done.get().labels(0) == i ? 1 : 0;
      });
    }
  }
  TP_CHECK(right == 200);

  // One may wait for another call, and may hold the client's last copy.
  std::promise<std::int64_t> second;
  {
    const tagger::Model model(connect());
    const auto callAgain = [model, &second](tagger::Future done) {
      second.set_value(
          done.get().labels(0) + model.infer(oneHit(2)).get().labels(0));
    };
    model.infer(oneHit(1), callAgain, sleeping(50ms));
  }
  TP_CHECK(second.get_future().get() == 3);

  std::promise<tp::Future> failed;
  connect().model("absent").infer(
      {}, [&failed](tp::Future done) { failed.set_value(std::move(done)); });
  expectError(tp::ErrorCode::NotFound, "absent", [&] {
    failed.get_future().get().get();
  });
}

void givingUp()
{
  const tagger::Model model(connect());
  tp::CallOptions options = sleeping(1s);
  options.timeout = 20ms;
  expectError(tp::ErrorCode::Unavailable, "timed out", [&] {
    model.infer(oneHit(1), options).get();
  });
  tagger::Future future = model.infer(oneHit(1), sleeping(1s));
  future.cancel();
  expectError(tp::ErrorCode::Cancelled, "cancelled", [&] { future.get(); });
  TP_CHECK(model.infer(oneHit(2)).get().labels(0) == 2);
}

void streams()
{
  const tagger::count::Model model(connect());
  tagger::count::Inputs in;
  in.value = 5;
  auto stream = model.stream(in);
  for (const std::int64_t i : {0, 1, 2, 3, 4}) {
    try {
      const auto out = stream.next();
      TP_CHECK(
          i != 3 && out && out->answer(0) == i && out->parameters().empty());
    } catch (const tp::Error& error) {
      TP_CHECK(
          i == 3 && std::string(error.what()) == "model \"count\": no three");
    }
  }
  TP_CHECK(!stream.next());

  // Its one instance is free again only if leaving the loop has cancelled it.
  in.value = 1'000'000'000;
  for (const tagger::count::Outputs& out : model.stream(in)) {
    if (out.answer(0) == 2) {
      break;
    }
  }
  in.value = 0;
  TP_CHECK(!model.stream(in).next());
}

// More sequences than the servers have slots, with no wait between steps.
void sequences()
{
  tp::ClientOptions few;
  few.maxInFlight = 3;
  const tagger::digits::Model model(connect(few));
  std::vector<tagger::digits::Future> steps;
  for (std::int64_t digit = 1; digit <= 6; ++digit) {
    for (int id = 1; id <= 12; ++id) {
      tagger::digits::Inputs in;
      in.value = digit == 1 ? id : digit;
      tp::CallOptions options;
      options.sequenceId = id;
      options.sequenceStart = digit == 1;
      options.sequenceEnd = digit == 6;
      steps.push_back(model.infer(in, options));
    }
  }
  for (std::size_t id = 1; id <= 12; ++id) {
    TP_CHECK(
        steps[59 + id].get().answer(0) ==
        static_cast<std::int64_t>(100'000 * id + 23'456));
  }
}

// Half the threads share a client, and the others make one for each call.
void threads()
{
  std::optional<tagger::Model> shared(connect());
  std::vector<std::future<void>> running;
  running.reserve(8);
  for (int t = 0; t < 8; ++t) {
    running.push_back(std::async(std::launch::async, [&shared, t] {
      for (int i = 100 * t; i < 100 * t + 30; ++i) {
        const tagger::Model model =
            t % 2 == 0 ? *shared : tagger::Model(connect());
        TP_CHECK(
            equal(model.infer(oneHit(i), sleeping(100us)).get().labels, {i}));
      }
    }));
  }
  for (std::future<void>& thread : running) {
    thread.get();
  }
}

}  // namespace

int main(int /*count*/, char** words)
{
  return tp::runTest([words] {
    const std::map<std::string, void (*)()> scenarios = {
        {"input_forms", inputForms},
        {"outputs", outputs},
        {"text_and_batches", textAndBatches},
        {"untyped", untyped},
        {"errors", errors},
        {"callbacks", callbacks},
        {"giving_up", givingUp},
        {"streams", streams},
        {"sequences", sequences},
        {"threads", threads}};
    where = words[2];
    scenarios.at(words[1])();
  });
}
