"""Whole documents, each in a correct and a mistaken version. The labels are model-labelled."""

import json

import pytest
from conftest import ROOT

import symlogit

FOLDER = ROOT / "tests/data/documents"
LABELS = json.loads((FOLDER / "labels.json").read_text())


@pytest.mark.parametrize("name", LABELS)
def test_every_step_of_the_correct_version_is_proved(name):
    steps = symlogit.check(FOLDER / f"{name}.ok.{LABELS[name]['ext']}").steps
    assert {step.verdict for step in steps} == {"proved"}
    assert len(steps) >= LABELS[name]["steps"]
    assert {step.line for step in steps} >= set(LABELS[name].get("step_lines") or ())


@pytest.mark.parametrize("name", LABELS)
def test_the_mistake_is_refuted_where_it_is_made(name):
    label = LABELS[name]
    steps = symlogit.check(FOLDER / f"{name}.bad.{label['ext']}").steps
    refuted = [step for step in steps if step.verdict == "refuted"]
    if label["ext"] == "ipynb":
        assert "".join(refuted[0].right.split())[:25] in "".join(label["wrong_text"].split())
    else:
        assert refuted[0].line == label["wrong_line"]
        assert {step.line for step in refuted} <= set(label["false_lines"])
