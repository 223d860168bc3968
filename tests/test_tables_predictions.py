"""A prediction file is read with the conventions of the training file."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
from test_tables import fit_frame, make_frame, predict_text

from symlogit import SymlogitError

FRAME = make_frame()
XY = FRAME[["x", "y"]]
EUROPEAN = {"sep": ";", "decimal": ","}


@pytest.mark.parametrize(
    ("csv_options", "pattern", "text", "expected"),
    [
        (EUROPEAN, None, "x\n1,234\n", [1.234]),
        (EUROPEAN, None, "x\n1.234\n", [1234]),
        (EUROPEAN, None, "x;note\n1.234;a\n", [1234]),
        (EUROPEAN, None, "x\n1,5\nNA\n2,5\n", [1.5, np.nan, 2.5]),
        (EUROPEAN, None, "x,note\n1.5,a\n1.234,b\n", [1.5, 1.234]),
        ({}, None, "x\n1.234\n987\n", [1.234, 987]),
        ({}, None, 'x\n"1,234"\n', [1234]),
        ({}, None, "x\nNA\n", [np.nan]),
        ({}, None, "x\n(5)\n", [-5]),
        ({}, "${:.3f}", "x\n5\n", [5]),
        ({}, "{:.1%}", "x\n5%\n", [0.05]),
    ],
)
def test_numbers_follow_the_training_file(tmp_path, csv_options, pattern, text, expected):
    result = fit_frame(
        tmp_path, XY.assign(x=XY.x.map(pattern.format)) if pattern else XY, csv_options
    )
    slope, intercept = np.polyfit(XY.x, XY.y, 1)
    expected = [intercept + slope * x for x in expected]
    assert predict_text(tmp_path, result, text) == pytest.approx(expected, rel=1e-5, nan_ok=True)


@pytest.mark.parametrize(
    ("pattern", "text", "message"),
    [
        ("{:.1%}", "x\n5\n", "has the unit '%'"),
        ("{}", "x\n5%\n", "has no unit"),
        ("${}", "x\n€5\n", r"has the unit '\$'"),
        ("{}", "x\nhigh\n", "'high' is not a number"),
        ("{}", "x;note\n1,234;a\n", "thousands mark"),
    ],
)
def test_numbers_that_contradict_the_training_file_are_named(tmp_path, pattern, text, message):
    result = fit_frame(tmp_path, XY.assign(x=XY.x.map(pattern.format)))
    with pytest.raises(SymlogitError, match=f"row 2, column 'x'.*{message}"):
        predict_text(tmp_path, result, text)


def test_labels_follow_the_training_file(tmp_path):
    frame = FRAME[["y"]].assign(g=np.array(["007", "1.1", "NA", "2", "Other"])[FRAME.k % 5])
    result, means = fit_frame(tmp_path, frame, categorical=["g"]), frame.groupby("g").y.mean()
    for cell, label in (("007", "007"), ("NA", "NA"), ("2.0", "2"), ("OTHER", "Other")):
        assert predict_text(tmp_path, result, f"g\n{cell}\n") == pytest.approx([means[label]], 1e-4)
    for cell in ("7", "1.10"):
        with pytest.raises(SymlogitError, match=f"'{cell}' did not occur in the training rows"):
            predict_text(tmp_path, result, f"g\n{cell}\n")
    pd.DataFrame({"g": [7, 1.1]}).to_excel(tmp_path / "new.xlsx", index=False)
    predicted = pd.read_csv(io.StringIO(result.predictions(tmp_path / "new.xlsx"))).prediction
    assert predicted.tolist() == pytest.approx([means["007"], means["1.1"]], 1e-4)


def test_a_regular_grid_has_no_total(tmp_path):
    result = fit_frame(tmp_path, XY)
    assert len(predict_text(tmp_path, result, "x\n1\n2\n3\n4\n5\n15\n")) == 6


@pytest.mark.parametrize("model", ["logistic", "ordinal"])
@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["=1+1", "@SUM(A1)"], {"'=1+1", "'@SUM(A1)"}),
        (["-2+3", "+A1"], {"'-2+3", "'+A1"}),
        (["-1", "1"], {"-1", "1"}),
        (["-1.50", "-"], {"-1.50", "-"}),
    ],
)
def test_predicted_labels_are_safe_for_spreadsheets(tmp_path, model, labels, expected):
    frame = XY.assign(y=np.where(XY.y > 1, *labels))
    result = fit_frame(tmp_path, frame, model=model, classes=labels)
    rows = list(csv.DictReader(io.StringIO(result.predictions(tmp_path / "t.csv"))))
    assert {row["prediction"] for row in rows} == expected
    assert list(rows[0]) == ["row", "prediction", *(f"P({label})" for label in labels)]
