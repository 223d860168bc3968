import json
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import symlogit
from symlogit import SymlogitError
from symlogit.cli.app import app

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "dose": RNG.normal(size=200).round(2),
        "site": RNG.choice(["north", "south", "west"], 200),
        "visits": RNG.poisson(2, 200),
    }
)
FRAME["cured"] = np.where(FRAME.dose + RNG.logistic(size=200) > 0, "yes", "no")
CLEAN = FRAME.to_csv(index=False)
EUROPEAN = FRAME.to_csv(index=False, sep=";", decimal=",")
ORACLE = smf.logit("I(1 * (cured == 'yes')) ~ dose + site + visits", FRAME).fit(disp=0)
ORDER = ["Intercept", "dose", "site[T.south]", "site[T.west]", "visits"]


def fit_text(tmp_path, text, model="logistic", **options):
    (tmp_path / "t.csv").write_bytes(text.encode())
    return symlogit.fit_table(model, tmp_path / "t.csv", **options or {"target": "cured"})


def make_frame():
    rng = np.random.default_rng(0)
    x = rng.normal(size=120).round(3)
    y = (1 + 2 * x + rng.normal(size=120)).round(3)
    return pd.DataFrame({"x": x, "k": rng.integers(0, 12, 120), "y": y})


def fit_frame(tmp_path, frame, csv_options=None, *, model="gaussian", suffix=".csv", **options):
    write = {".csv": frame.to_csv, ".xlsx": frame.to_excel, ".parquet": frame.to_parquet}[suffix]
    write(tmp_path / f"t{suffix}", index=False, **csv_options or {})
    options = options if "formula" in options else {"target": "y"} | options
    return symlogit.fit_table(model, tmp_path / f"t{suffix}", **options)


def predict_text(tmp_path, result, text):
    (tmp_path / "new.csv").write_bytes(text.encode())
    predictions = pl.read_csv(result.predictions(tmp_path / "new.csv").encode())
    return predictions["prediction"].cast(float).fill_null(np.nan).to_list()


def assert_matches_ols(result, formula, frame):
    expected = smf.ols(formula, frame).fit()
    assert result.fit.n_obs == expected.nobs
    assert_allclose([result.fit.intercept, *result.fit.coef], expected.params, rtol=1e-5)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        EUROPEAN,
        "\ufeffTrial, 2nd wave;;;\r\n\r\n" + EUROPEAN.replace("\n", "\r\n") + ";;;\r\n",
        'The "big" trial\n' + CLEAN.replace("\n", "\n\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", ").replace("\n", "\r"),
        CLEAN.replace("north", "NORTH", 3).replace("cured", "Cured"),
        FRAME.to_csv(quoting=1),
        CLEAN.replace("west", "wést").replace("é", "e\u0301", 1),
    ],
    ids=range(9),
)
def test_a_messy_file_gives_the_clean_result(tmp_path, text):
    fit = fit_text(tmp_path, text).fit
    assert_allclose(fit.parameters, ORACLE.params[ORDER], atol=1e-6)
    assert_allclose(fit.se, ORACLE.bse[ORDER], rtol=1e-5)


def test_workbooks_and_parquet(tmp_path):
    FRAME.to_excel(tmp_path / "t.xlsx", index=False, startrow=2)
    pl.DataFrame(FRAME.to_dict("list")).write_parquet(tmp_path / "t.parquet")
    for name in ("t.xlsx", "t.parquet"):
        fit = symlogit.fit_table("logistic", tmp_path / name, target="cured").fit
        assert_allclose(fit.parameters, ORACLE.params[ORDER], atol=1e-6)


@pytest.mark.parametrize(
    "terms", ["np.abs(dose) + C(site)", "dose * site", "0 + site", "center(dose)"]
)
def test_formulas_match_statsmodels(tmp_path, terms):
    result = fit_text(tmp_path, CLEAN, "poisson", formula=f"visits ~ {terms}", offset="dose")
    expected = smf.poisson(f"visits ~ {terms}", FRAME, offset=FRAME.dose).fit(disp=0)
    assert result.fit.loglik == pytest.approx(expected.llf)
    predicted = pl.read_csv(result.predictions(tmp_path / "t.csv").encode())["prediction"]
    assert_allclose(predicted, expected.predict(), rtol=1e-5)


def test_missing_rows_are_counted(tmp_path):
    result = fit_text(tmp_path, CLEAN + "NA,west,1,no\n0.5,,1,no\n")
    assert "Dropped 2 of 202 rows for missing values in dose (1), site (1)" in result.summary()


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("high,west,1,no\n", "row 202, column 'dose': 'high' is text among numbers"),
        ('"1,234",west,1,no\n', "row 202.*decimal comma or a thousands mark"),
        ("1,west,1,no,7\n", "row 202: there are more cells than headings"),
        ("1,west,1,maybe\n", "3 classes"),
    ],
)
def test_an_ambiguous_file_is_refused(tmp_path, extra, message):
    with pytest.raises(SymlogitError, match=message):
        fit_text(tmp_path, CLEAN + extra)


def test_the_command_predicts_plots_and_keeps_other_files(cli, tmp_path):
    (tmp_path / "t.csv").write_text(CLEAN.replace("yes", "=yes"))
    (tmp_path / "new.csv").write_text("Site;visits;dose\nWest;1;2,5\nnorth;;1\n")
    command = ["fit", "logistic", "t.csv", "--target", "cured", "--predict", "new.csv", "-o"]
    done = cli(*command, "p.csv", "--plot", "p.png", "--format", "json")
    assert json.loads(done.stdout)["terms"][1]["estimate"] == pytest.approx(-ORACLE.params["dose"])
    header, first, second = (tmp_path / "p.csv").read_text().splitlines()
    expected = ORACLE.predict(pd.DataFrame({"site": ["west"], "visits": 1, "dose": 2.5}))[0]
    assert (header, second) == ("row,prediction,P(=yes),P(no)", "3,,,")
    assert first.startswith("2,'=yes,")
    assert float(first.split(",")[2]) == pytest.approx(expected)
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")
    assert cli(*command, "new.csv").returncode == 2
    assert (tmp_path / "new.csv").read_text().startswith("Site")


def test_the_command_passes_the_reading_options(tmp_path):
    frame = make_frame()
    text = frame.assign(k=[f"{1000 + 7 * k:,}" if k else "unknown" for k in frame.k])
    text.to_excel(tmp_path / "t.xlsx", sheet_name="Data", index=False)
    arguments = ["fit", "gaussian", str(tmp_path / "t.xlsx"), "--target", "y", "--format", "json"]
    options = ["--sheet", "Data", "--decimal", ".", "--missing", "unknown"]
    terms = json.loads(CliRunner().invoke(app, arguments + options).stdout)["terms"]
    expected = smf.ols("y ~ x + I(7 * k)", frame[frame.k > 0]).fit()
    assert terms[2]["estimate"] == pytest.approx(expected.params.iloc[2], rel=1e-5)


def test_a_missing_extra_names_the_command():
    script = "import sys; sys.modules['polars'] = None; from symlogit.cli.app import main; main()"
    command = [sys.executable, "-c", script, "fit", "logistic", "t.csv", "--target", "y"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2
    assert "pip install 'symlogit[fit]'" in done.stderr


def test_a_star_import_needs_no_extra():
    modules = ["polars", "pyarrow", "pandas", "formulaic", "python_calamine"]
    script = f"import sys; sys.modules.update(dict.fromkeys({modules})); from symlogit import *"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
