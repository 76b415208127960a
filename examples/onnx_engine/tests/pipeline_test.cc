// Runs the pipeline with no server, after get_models.py: ctest --test-dir build
#include <triton_pipeline/runner.h>

namespace tp = triton_pipeline;

namespace {

tp::Tensors sentence(std::size_t length)
{
  const tp::Shape shape{1, length};
  const auto all = [length](std::int64_t value) {
    return std::vector<std::int64_t>(length, value);
  };
  return {
      {"input_ids", all(2000), shape},
      {"attention_mask", all(1), shape},
      {"token_type_ids", all(0), shape}};
}

void testSentencesOfAnyLengthRunAsOneBatch()
{
  tp::RunnerOptions options;
  options.modelDirectory = "model_repository/minilm";
  tp::Runner runner(options);
  const std::vector<tp::Runner::Submission> requests{
      {sentence(3)}, {sentence(11)}, {sentence(6)}};

  auto answers = runner.runTogether(requests);
  TP_CHECK(answers[0].get().shape("last_hidden_state") == tp::Shape{1, 3, 384});
  TP_CHECK(
      answers[1].get().shape("last_hidden_state") == tp::Shape{1, 11, 384});
  TP_CHECK(runner.stageTimes().at(0).calls == 1);
}

}  // namespace

int main()
{
  return tp::runTest(testSentencesOfAnyLengthRunAsOneBatch);
}
