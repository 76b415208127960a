// The typed client with no server, and tp::Runner from the same target.
#include <frozen/client.h>
#include <triton_pipeline/runner.h>

#include <future>

namespace tp = triton_pipeline;

namespace {

struct Hit {
  float x, y, z;
};

template <typename Call>
bool throws(const Call& call)
{
  try {
    call();
  } catch (const tp::Error&) {
    return true;
  }
  return false;
}

void assignsAndReads(const tp::Client& client)
{
  const frozen::Model model(client);
  frozen::Inputs in;
  in.hits = std::vector<Hit>{{1, 0, 0}, {3, 4, 5}};
  frozen::Future future = model.infer(in);
  in.cut = 0.5F;
  const frozen::Outputs out = future.get();
  TP_CHECK(model.ready());
  TP_CHECK(out.labels.size() == 2 && out.labels(0) == 0 && out.labels(1) == 1);
  TP_CHECK(out.keptHits(0, 1) == 4 && out.keptHits.rows<Hit>()(0).z == 5);
  TP_CHECK(out.names(0) == "hit 1");
  TP_CHECK(model.infer(in).get().labels(0) == 1);

  const auto count = [&] { return model.infer(in).get().labels.size(); };
  in.hits = out.keptHits;
  TP_CHECK(count() == 1);
  std::vector<float> flat(9, 1);
  in.hits = tp::View<const float, 2>(flat.data(), 2, 3);
  TP_CHECK(count() == 2);
  in.hits.assign(flat, {3, 3});
  TP_CHECK(count() == 3);
  in.hits = std::move(flat);
  TP_CHECK(count() == 3);
  in.hits = {7, 8, 9};

  tp::CallOptions options;
  options.outputs = {"LABELS"};
  options.parameters = {{"row", 0}};
  std::promise<frozen::Outputs> called;
  frozen::Model(client, "frozen", 1)
      .infer(
          in, [&](frozen::Future done) { called.set_value(done.get()); },
          options);
  const frozen::Outputs some = called.get_future().get();
  const tp::Result& result = some;
  TP_CHECK(result.parameter<int>("x") == 7);
  TP_CHECK(some.labels.has_value() && !some.names.has_value());
  TP_CHECK(throws([&] { return some.names(0); }));
  TP_CHECK(
      throws([&] { return frozen::Model(client, "sums").infer(in).get(); }));
}

void callsOtherModels(const tp::Client& client)
{
  frozen::doubling::Inputs item;
  item.x = {1, 2};
  TP_CHECK(frozen::doubling::Model(client).infer(item).get().y(0, 1) == 4);

  const frozen::sums::Model sums(client);
  frozen::sums::Inputs step;
  step.x = 5;
  tp::CallOptions options;
  options.sequenceId = 7;
  options.sequenceStart = true;
  frozen::sums::Future first = sums.infer(step, options);
  options.sequenceStart = false;
  options.sequenceEnd = true;
  TP_CHECK(sums.infer(step, options).get().y(0) == 10 && first.get().y(0) == 5);

  frozen::later::Inputs number;
  number.x = 3;
  const frozen::later::Model later(client);
  auto stream = later.stream(number);
  TP_CHECK(throws([&] { return stream.next(); }));
  const auto answer = stream.next();
  TP_CHECK(answer && answer->y(0) == 3 && !stream.next());

  const tp::Result untyped =
      client.model("doubling", 1)
          .infer({{"X", std::vector<float>{1, 2}, {1, 2}}})
          .get();
  TP_CHECK(untyped.output<float, 2>("Y")(0, 0) == 2);
}

// The manual's counts of 2, 0 and 3.
void joinsARaggedBatch()
{
  tp::RunnerOptions options;
  options.modelDirectory = "model_repository/ragged";
  tp::Runner runner(options);
  auto futures = runner.runTogether(
      {{{{"X", std::vector<float>{1, 3}, {1, 2}}}, {}},
       {{{"X", std::vector<float>{}, {1, 0}}}, {}},
       {{{"X", std::vector<float>{4, 5, 9}, {1, 3}}}, {}}});
  const std::vector<std::vector<float>> differences = {{0, 2}, {}, {0, 1, 5}};
  const std::vector<std::vector<int>> facts = {
      {0, 2, 2, 3, 2, 2, 5}, {2, 0, 2, 3, 0, 0, 5}, {2, 3, 5, 3, 3, 3, 5}};
  for (std::size_t i = 0; i < facts.size(); ++i) {
    const tp::Result result = futures[i].get();
    const auto y = result.output<float, 2>("Y");
    const auto found = result.output<int, 2>("FACTS");
    TP_CHECK(std::vector<float>(y.begin(), y.end()) == differences[i]);
    TP_CHECK(std::vector<int>(found.begin(), found.end()) == facts[i]);
  }
}

}  // namespace

int main()
{
  return tp::runTest([] {
    assignsAndReads(tp::Client::local());
    callsOtherModels(tp::Client::local("model_repository"));
    joinsARaggedBatch();
  });
}
