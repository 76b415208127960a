{%- set project = cookiecutter | project %}
{%- set stub = project | stub %}
{%- filter fit_cpp -%}
// Runs the pipeline with no server: ctest --test-dir build
#include <triton_pipeline/runner.h>

namespace tp = triton_pipeline;

namespace {

// Name, values and shape{{ ", with the batch dim" if project.batched else "" }}.
tp::Tensors exampleInputs()
{
  return {
{%- for example in project | examples %}
      {{ example.cpp }},
{%- endfor %}
  };
}

// Check the values too, once the pipeline computes them:
//   const auto values = result.output<{{ stub.output.tensor.type.cpp }}, {{ stub.output.tensor.wire_dims | length + project.batched }}>("NAME");
//   TP_CHECK(values[0] == expected);
void checkOutputs(const tp::Result& result)
{
{%- for tensor in project.outputs %}
  TP_CHECK(result.has({{ tensor.name | cpp_string }}));
{%- endfor %}
}
{%- set options = ", options" if project.sequences else "" %}
{%- macro call() -%}
{%- if project.streams -%}
const auto responses = runner.stream(exampleInputs(){{ options }});
TP_CHECK(!responses.empty());
for (const tp::Result& response : responses) {
  checkOutputs(response);
}
{%- else -%}
checkOutputs(runner.run(exampleInputs(){{ options }}));
{%- endif %}
{%- endmacro %}

// Reads the model's config.pbtxt, as the server does.
tp::Runner makeRunner()
{
  tp::RunnerOptions setup;
  setup.modelDirectory = "model_repository/{{ project.name }}";
  // setup.parameters = {{ '{{"cut", 0.5}}' }};  // these win over the config's
  return tp::Runner(setup);
}

void testPipeline()
{
  tp::Runner runner = makeRunner();
{%- if project.sequences %}
  constexpr int kSteps = 3;
  for (int step = 0; step < kSteps; ++step) {
    tp::CallOptions options;
    options.sequenceId = 1;
    options.sequenceStart = step == 0;
    options.sequenceEnd = step == kSteps - 1;
    {{ call() | indent(4) }}
  }
{%- else %}
  {{ call() | indent(2) }}
{%- endif %}
}
{%- if project.batched %}

// A client's answer must not depend on who else is in the batch. Use real
// inputs here once the pipeline refuses random ones.
void testTogetherEqualsAlone()
{
  tp::Runner runner = makeRunner();
  std::vector<tp::Runner::Submission> requests(8);
  for (std::uint32_t seed = 0; seed < requests.size(); ++seed) {
    requests[seed].inputs = runner.randomInputs(seed);
  }
  runner.checkTogetherEqualsAlone(requests);
}
{%- endif %}

}  // namespace

int main()
{
{%- if project.batched %}
  return tp::runTest([] {
    testPipeline();
    testTogetherEqualsAlone();
  });
{%- else %}
  return tp::runTest(testPipeline);
{%- endif %}
}
{%- endfilter %}
