"""What holds for any tensors and any answer. test_stub.py has the property that needs a build."""

import ast
import re

from hypothesis import given
from hypothesis import strategies as st

from cookiecutter_triton_backend.config_import.importer import import_config
from devtools.scaffold.answers import ANSWER_KEYS, canonical_answers
from devtools.scaffold.errors import RefusalError
from devtools.scaffold.names import member_names
from devtools.scaffold.tensors import format_tensors, parse_tensors
from tests.template import strategies
from tests.template.support import (
    check_cpp_format,
    check_python_style,
    config_of,
    examples,
    readme_client,
    render,
)


@examples(100)
@given(strategies.tensor_lists(optional=True))
def test_property_tensors_round_trip_through_the_answer(tensors):
    assert parse_tensors(format_tensors(tensors)) == tensors


@examples(100)
@given(st.lists(strategies.names, unique=True))
def test_property_members_are_distinct_identifiers(names):
    members = member_names(names)
    assert len(set(members)) == len(names)
    assert all(re.fullmatch(r"[a-z][A-Za-z0-9]*", member) for member in members)


@examples(15)
@given(answers=strategies.good_answers())
def test_property_answers_round_trip_through_a_tidy_project(tmp_path_factory, answers):
    project = render(tmp_path_factory.mktemp("project"), **answers)
    check_cpp_format(project)
    check_python_style(project)
    ast.parse(readme_client(project))
    derived = import_config(project / "model_repository/my_backend/config.pbtxt").answers
    for key in ("inputs", "outputs"):
        # With no batch dim, a config cannot tell a scalar from [1].
        forms = [
            [
                (
                    t.name,
                    t.type,
                    t.optional,
                    t.dims if answers["max_batch_size"] != "0" else t.wire_dims,
                )
                for t in parse_tensors(text)
            ]
            for text in (derived.pop(key), answers[key])
        ]
        assert forms[0] == forms[1]
    assert derived.items() <= {"backend_name": "my_backend", **answers}.items()


@examples(500)
@given(st.sampled_from(ANSWER_KEYS), strategies.any_text)
def test_property_a_checked_answer_passes_its_check_unchanged(key, text):
    try:
        checked = canonical_answers({key: text})
    except RefusalError as refusal:
        lines = str(refusal).splitlines()
    else:
        assert canonical_answers(checked) == checked
        return
    assert len(lines) == 1


@examples(40)
@given(key=st.sampled_from(ANSWER_KEYS), text=strategies.any_text)
def test_property_any_answer_generates_or_is_refused_in_one_line(tmp_path_factory, key, text):
    folder = tmp_path_factory.mktemp("project")
    try:
        project = render(folder, **{key: text})
    except SystemExit as refusal:
        lines = str(refusal).splitlines()
    else:
        assert config_of(project).backend == project.name
        check_python_style(project)
        return
    assert len(lines) == 1
    assert list(folder.iterdir()) == []
