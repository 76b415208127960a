{%- set project = cookiecutter | project %}
{%- set stub = project | stub %}
{%- macro fill() -%}
const auto output = out.{{ stub.output.name }}.allocate({{ stub.extents(stub.output) }});
{%- if stub.output.on_device %}
launchKernel({{ "input, " if stub.kernel_takes_input else "" }}output, {{ "step, " if project.sequences else "" }}context().stream());
{%- else %}
for (std::size_t i = 0; i < output.size(); ++i) {
  output[i] = {{ stub.element }};
}
{%- endif %}
{%- for statement in stub.other_statements %}
{{ statement }}
{%- endfor %}
{%- endmacro %}
{%- filter fit_cpp -%}
#include <triton_pipeline/pipeline.h>
{%- if project.cuda %}

#include "kernels.h"
{%- endif %}

namespace tp = triton_pipeline;

namespace {

// Element type, dims (-1 is any length), and the name that clients use. After
// changing a tensor, `dev config --write` brings config.pbtxt in line.
{%- if project.cuda %}
// Device tensors are in GPU memory; tp::Input and tp::Output are on the host.
{%- endif %}
struct Inputs {
{%- for member in stub.inputs %}
  {{ member.declaration("Input") }}
{%- endfor %}
};

struct Outputs {
{%- for member in stub.outputs %}
  {{ member.declaration("Output") }}
{%- endfor %}
};
{%- if project.sequences %}

// One for each sequence: made at its start, dropped at its end or when idle.
struct State {
  int steps = 0;
};
{%- endif %}

// Triton makes one of these for each model instance.
class CustomPipeline : public tp::Pipeline<Inputs, Outputs> {
 public:
  void initializePipeline() override
  {
    // Open the model's files: context().modelFile("geometry.bin")
    // Read config.pbtxt's parameters: context().parameter<float>("cut", 0.5F)
  }

  // Your work goes here. Throw tp::InvalidArgument to refuse one request.
{%- if project.batched and not (project.streams or project.sequences) %}
  // Rows may come from different clients, so treat each row on its own.
{%- endif %}
{%- set optional = stub.inputs | selectattr("tensor.optional") | first | default(none) %}
{%- if optional %}
  // Test an optional input first: if (in.{{ optional.name }}) { ... }
{%- endif %}
  void runPipeline(const Inputs& in, Outputs& out) override
  {
{%- if project.sequences %}
    const int step = request().sequence().state<State>().steps++;
{{ "" }}
{%- endif %}
{%- if stub.input.on_device %}
    // Host code can ask a device view for extent(d), size() and data().
{%- else %}
    // A view has extent(d), size() and data(). Index it by {{ ["()", "(i)", "(i, j)"][stub.input.rank] | default("(i, j, ...)") }} or [flat].
{%- endif %}
    const auto input = in.{{ stub.input.name }}.view();
{%- if not stub.reads_input %}
    context().log().verbose("got ", input.size(), " elements");
{%- endif %}
{% if project.streams %}
    for (int part = 0; part < 3 && !request().cancelled(); ++part) {
      // allocate() takes one extent for each -1, and gives a zeroed view.
      {{ fill() | indent(6) }}
      send(out);  // one response; `out` is then empty again
    }
{%- else %}
    // allocate() takes one extent for each -1, and gives a zeroed view.
    {{ fill() | indent(4) }}
{%- endif %}
  }

  void finalizePipeline() override {}
};

}  // namespace

TRITON_PIPELINE(CustomPipeline)
{%- endfilter %}
