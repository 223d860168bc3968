"""Column references in formulas."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from test_tables import assert_matches_ols, fit_frame, make_frame, predict_text

from symlogit import SymlogitError

FRAME = make_frame()


@pytest.mark.parametrize(
    ("name", "term"),
    [
        ("Sepal.Length", "Sepal.Length"),
        ("Sepal.Length", "I(Sepal.Length.clip(-99, 99))"),
        ("Sepal.Length", "I(`Sepal.Length`)"),
        ("net income (€)", "I(`net income (€)`)"),
        ("net income", "Q('net income')"),
        ("Intercept", "Intercept"),
        ("I", "I(I)"),
        ("class", "class"),
        ("DOSE", "I(dose)"),
        ("dose", "I(dose.map(lambda k: k))"),
    ],
)
def test_a_column_may_have_any_name(tmp_path, name, term):
    frame = FRAME.assign(k=np.nan).rename(columns={"x": name})
    result = fit_frame(tmp_path, frame, formula=f"y ~ {term}")
    assert result.fit.columns == [term]
    assert_matches_ols(result, "y ~ x", FRAME)
    assert predict_text(tmp_path, result, f"{name}\n0\n") == pytest.approx([result.fit.intercept])


@pytest.mark.parametrize(
    "terms",
    [
        "bs(x, df=4)",
        "C(g, Treatment('df'))",
        "C(k, Treatment(3))",
        "C(k, Sum) + x",
        "C(g):k + x",
        "C(k) + x:k",
        "I(g == 'df') + I(x * flag)",
    ],
)
def test_only_references_select_columns(tmp_path, terms):
    frame = FRAME.assign(g=np.where(FRAME.k > 5, "df", "other"), flag=FRAME.k % 2 == 0)
    result = fit_frame(tmp_path, frame.assign(df=np.nan, bs=np.nan), formula=f"y ~ {terms}")
    assert result.fit.loglik == pytest.approx(smf.ols(f"y ~ {terms}", frame).fit().llf)


def test_a_dot_excludes_the_response_in_any_letter_case(tmp_path):
    assert_matches_ols(fit_frame(tmp_path, FRAME, formula="Y ~ ."), "y ~ x + k", FRAME)


def test_a_zero_padded_column_can_be_compared_or_computed_with(tmp_path):
    frame = FRAME.assign(k=FRAME.k.map("{:03}".format))
    result = fit_frame(tmp_path, frame, formula="y ~ I(k) + I(k == '007')")
    assert_matches_ols(result, "y ~ k + I(1 * (k == 7))", FRAME)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ log(dose)", "has no column 'dose'"),
        ("y ~ log(x)", r"log\(x\)"),
        ("y ~ C(k, levels=[0, 1])", "outside of the nominated levels"),
        ("x + k", "response ~ terms"),
    ],
)
def test_formula_errors_name_the_cause(tmp_path, formula, message):
    with pytest.raises(SymlogitError, match=message):
        fit_frame(tmp_path, FRAME, formula=formula)
