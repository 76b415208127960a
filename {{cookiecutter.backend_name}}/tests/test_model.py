{%- set project = cookiecutter | project %}
{%- set call = "stream" if project.streams else "infer" -%}
"""Tests against a real Triton server, which the `model` fixture builds for and starts."""

import numpy as np

OUTPUTS = {
{%- for tensor in project.outputs %}
    {{ tensor.name | python_string }},
{%- endfor %}
}


def test_answers_with_every_output(model):
    # To send your own data, pass a dict of NumPy arrays or lists by tensor name.
    inputs = model.random_inputs()
    {{ "responses" if project.streams else "outputs" }} = model.{{ call }}(inputs{{ ", sequence_id=1, start=True, end=True" if project.sequences else "" }})
{%- if project.streams %}
    assert {name for response in responses for name in response} == OUTPUTS
{%- else %}
    assert set(outputs) == OUTPUTS
{%- endif %}

{% if project.sequences %}
def test_a_new_sequence_starts_afresh(model):
    inputs = model.random_inputs()
    first = model.{{ call }}(inputs, sequence_id=2, start=True)
    model.{{ call }}(inputs, sequence_id=2, end=True)
    again = model.{{ call }}(inputs, sequence_id=2, start=True, end=True)
    np.testing.assert_equal(again, first)
{%- else %}
def test_the_same_request_gets_the_same_answer(model):
    inputs = model.random_inputs()
    np.testing.assert_equal(model.{{ call }}(inputs), model.{{ call }}(inputs))
{%- endif %}
{%- if project.batched %}


def test_together_equals_alone(model):
    # A batch's rows come from different clients, and none may change another's answer.
    # To send your own data, pass a list of requests that differ, each of one row.
    model.assert_together_equals_alone()
{%- endif %}
