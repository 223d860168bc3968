"""The meaning of cells: numbers, labels, identifiers, missing values and dates."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from test_tables import assert_matches_ols, fit_frame, make_frame, predict_text

from symlogit import SymlogitError

FRAME = make_frame()
INCOME = np.random.default_rng(1).integers(500, 5000, len(FRAME))
AMOUNT = np.random.default_rng(2).uniform(-3e6, 3e6, len(FRAME)).round(2) / 10 ** (FRAME.k % 5)
AMOUNT = AMOUNT.round(2)


def format_number(value, group, mark, decimals=2):
    return f"{value:,.{decimals}f}".translate({ord(","): group, ord("."): mark})


def format_indian(value):
    head, tail = f"{abs(value):.2f}"[:-6], f"{abs(value):.2f}"[-6:]
    pairs = [head[max(0, end - 2) : end] for end in range(len(head), 0, -2)]
    return "-" * (value < 0) + ",".join([*reversed(pairs), tail])


def assign_labels(labels):
    return FRAME[["x", "y"]].assign(g=np.array(labels)[FRAME.k % len(labels)])


@pytest.mark.parametrize(
    "format_cell",
    [
        *(lambda v, g=group: format_number(v, g, ".") for group in ",'’ \xa0\u202f\u2009"),
        *(lambda v, g=group: format_number(v, g, ",") for group in ". \xa0"),
        format_indian,
        lambda v: f"${v:,.2f}",
        lambda v: f"-R$ {-v:.2f}" if v < 0 else f"R$ {v:.2f}",
        lambda v: format_number(v, ".", ",") + " €",
        lambda v: f"CHF {v:.2f}",
        lambda v: f"(£{-v:,.2f})" if v < 0 else f"£{v:,.2f}",
        lambda v: f"$({-v:,.2f})" if v < 0 else f"{v:,.2f}",
        lambda v: f"{-v:.2f}-" if v < 0 else f"+{v:.2f}",
        lambda v: f"{v:.2f} m²".replace("-", "−"),
        lambda v: f"{v * 100:.0f}%",
    ],
)
def test_formatted_numbers_keep_their_values(tmp_path, format_cell):
    result = fit_frame(tmp_path, FRAME[["y"]].assign(z=AMOUNT.map(format_cell)))
    assert_matches_ols(result, "y ~ z", FRAME.assign(z=AMOUNT))


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize(("group", "mark"), [",.", ".,"])
def test_other_columns_or_the_option_decide_an_ambiguous_column(tmp_path, delimiter, group, mark):
    frame = FRAME[["y"]].assign(z=[format_number(v, group, mark, 0) for v in INCOME])
    csv_options = {"sep": delimiter, "decimal": mark}
    assert_matches_ols(fit_frame(tmp_path, frame, csv_options), "y ~ z", FRAME.assign(z=INCOME))
    frame["y"] = FRAME.k
    with pytest.raises(SymlogitError, match="row .*column 'z'.*thousands mark.*--decimal"):
        fit_frame(tmp_path, frame, csv_options)
    result = fit_frame(tmp_path, frame, csv_options, decimal=mark)
    assert_matches_ols(result, "k ~ z", FRAME.assign(z=INCOME))


@pytest.mark.parametrize(("delimiter", "mark"), [",.", "\t.", ";,"])
def test_three_decimals_are_not_ambiguous(tmp_path, delimiter, mark):
    frame = pd.DataFrame({"z": INCOME / 100 + 0.001, "y": FRAME.k})
    csv_options = {"sep": delimiter, "decimal": mark, "float_format": "%.3f"}
    assert_matches_ols(fit_frame(tmp_path, frame, csv_options), "y ~ z", frame)


@pytest.mark.parametrize(
    ("pattern", "cell", "message"),
    [
        ("{}", "5k", "has a unit"),
        ("{}", "5%", "has a unit"),
        ("{}%", "5", "does not have the unit '%'"),
        ("${}", "€5", "does not have the unit"),
        ("{} kg", "500 g", "does not have the unit 'kg'"),
        ("{}", "1,5", "is not a number with a decimal point"),
        ("{}", "10²", "is text among numbers"),
        ("{}", "12,34,5", "is text among numbers"),
        ("{}", "#DIV/0!", "is a spreadsheet error"),
        ("{:.0f}", "inf", "is not a finite number"),
    ],
)
def test_an_inconsistent_cell_is_named(tmp_path, pattern, cell, message):
    frame = FRAME[["y"]].assign(z=FRAME.x.map(pattern.format))
    frame.loc[8, "z"] = cell
    with pytest.raises(SymlogitError, match=f"row 10, column 'z': '{cell}' {message}"):
        fit_frame(tmp_path, frame)


@pytest.mark.parametrize(
    "labels",
    [
        ["007", "7", "07"],
        ["1.1", "1.10", "1.2"],
        [str(2**53 + offset) for offset in range(3)],
        [str(10**25 + offset) for offset in range(3)],
        ["NA", "EU", "APAC"],
        ["None", "1", "2"],
        ["1e3", "1000", "10e2"],
    ],
    ids=str,
)
def test_labels_stay_distinct_in_every_role(tmp_path, labels):
    frame, coded = assign_labels(labels), assign_labels([0, 1, 2])
    expected = smf.ols("y ~ x + C(g)", coded).fit()
    for options in ({"categorical": ["g"]}, {"formula": "y ~ x + C(g)"}):
        result = fit_frame(tmp_path, frame, **options)
        assert result.fit.loglik == pytest.approx(expected.llf)
        predicted = predict_text(tmp_path, result, f"x,g\n{frame.x[0]},{frame.g[0]}\n")
        assert predicted == pytest.approx([expected.predict()[0]], rel=1e-5)
    clustered = [fit_frame(tmp_path, data, clusters="g").fit.se for data in (frame, coded)]
    assert_allclose(*clustered)
    options = {"categorical": ["g"]} if "None" in labels else {}
    fit = fit_frame(tmp_path, frame, model="softmax", formula="g ~ x", **options).fit
    assert sorted(map(str, fit.classes)) == sorted(labels)
    assert fit.loglik == pytest.approx(smf.mnlogit("g ~ x", coded).fit(disp=0).llf)


def test_long_group_ids_stay_distinct(tmp_path):
    frame = FRAME[["x"]].assign(g=np.arange(len(FRAME)) // 3)
    frame["y"] = (FRAME.k + frame.index / 1000).groupby(frame.g).rank().eq(1).astype(int)
    short, long = (
        fit_frame(tmp_path, frame.assign(g=frame.g + start), model="conditional-logit", groups="g")
        for start in (0, 10**18)
    )
    assert_allclose(long.fit.coef, short.fit.coef)


@pytest.mark.parametrize(
    "labels",
    [
        ["02134", "10001", "60601"],
        [str(10**17 + offset) for offset in range(3)],
        ["APAC", "EU", "NA"],
        ["10 mg", "20 mg", "placebo"],
        ["1 year", "2 years", "3 years"],
        ["4th", "5th", "6th"],
        ["18-24", "25-34", "35-44"],
        ["50-", "55-", "60-"],
        ["AA", "Aa", "aa"],
    ],
    ids=str,
)
def test_identifiers_and_number_like_labels_get_dummies(tmp_path, labels):
    result = fit_frame(tmp_path, assign_labels(labels))
    assert result.fit.columns == ["x", *(f"g[{label}]" for label in labels[1:])]
    assert result.dropped == 0


@pytest.mark.parametrize(
    "labels", [["north", "south", "NA"], ["1", "2", "NA"], ["YES", "NO", "NA"]]
)
def test_na_among_words_or_numbers_is_missing(tmp_path, labels):
    result = fit_frame(tmp_path, assign_labels(labels), formula="y ~ C(g)")
    assert result.dropped == (FRAME.k % 3 == 2).sum()


def test_na_with_evidence_for_both_meanings_needs_an_option(tmp_path):
    frame = assign_labels(["EU", "US", "NA"])
    frame.loc[frame.index[frame.g == "EU"][0], "x"] = np.nan
    with pytest.raises(SymlogitError, match="'NA' could be a label or a missing value"):
        fit_frame(tmp_path, frame, {"na_rep": "NA"})
    assert fit_frame(tmp_path, frame, {"na_rep": "NA"}, categorical=["g"]).dropped == 1
    result = fit_frame(tmp_path, frame, {"na_rep": "NA"}, missing=["NA"])
    assert result.dropped == 1 + (frame.g == "NA").sum()


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
def test_a_declared_missing_value_is_dropped(tmp_path, suffix):
    frame = FRAME[["x", "y"]].assign(x=FRAME.x.mask(FRAME.k == 0, -999))
    result = fit_frame(tmp_path, frame, suffix=suffix, missing=["-999"])
    assert_matches_ols(result, "y ~ x", FRAME[FRAME.k != 0])


@pytest.mark.parametrize("labels", [["2", "10", "100"], ["02", "10", "100"], ["5%", "10%", "20%"]])
def test_numeric_classes_are_ordered_by_value(tmp_path, labels):
    fit = fit_frame(tmp_path, assign_labels(labels), model="ordinal", formula="g ~ x").fit
    assert list(map(str, fit.classes)) == labels


def test_integer_classes_saved_as_floats_are_integers(tmp_path):
    frame = assign_labels(["0.0", "1.0", "1", "None"])
    result = fit_frame(tmp_path, frame, model="logistic", formula="g ~ x")
    assert result.fit.classes.tolist() == [0, 1]
    assert result.dropped == (frame.g == "None").sum()


@pytest.mark.parametrize(
    ("labels", "cell", "message"),
    [
        (["north", "south"], "North", "rare spelling of 'north'"),
        (["2024-01-31", "2024-02-29"], "31/01/2024", "date in another format"),
        (["123456789012345678", "223456789012345678"], "1.23457E+17", "rounded as a float"),
    ],
)
def test_a_damaged_cluster_id_is_named(tmp_path, labels, cell, message):
    frame = assign_labels(labels)
    frame.loc[8, "g"] = cell
    with pytest.raises(SymlogitError, match=f"row 10, column 'g'.*{message}"):
        fit_frame(tmp_path, frame, clusters="g")


@pytest.mark.parametrize(
    "date_format",
    "%F|%d/%m/%Y|%m/%d/%y|%d.%m.%Y|%Y/%m/%d|%d %b %Y|%B %d, %Y|%d%b%Y|%b-%y|%Y-%m|%m.%Y|%Y%m%d"
    "|%FT%TZ|%a, %d %b %Y %T +0000|%H:%M|%I:%M %p|%Y-W%V|%Y年%m月%d日".split("|"),
)
def test_dates_are_labels_only_on_request(tmp_path, date_format):
    dates = pd.date_range("2024-01-03", periods=6, freq="841h").strftime(date_format)
    frame = assign_labels(dates)
    with pytest.raises(SymlogitError, match="column 'g'.*is a date or a time"):
        fit_frame(tmp_path, frame)
    result = fit_frame(tmp_path, frame, categorical=["g"])
    assert result.fit.loglik == pytest.approx(smf.ols("y ~ x + C(g)", frame).fit().llf)
    assert fit_frame(tmp_path, frame, clusters="g").fit.columns == ["x"]


def test_serial_dates_are_numbers_only_on_request(tmp_path):
    frame = FRAME[["y"]].assign(order_date=45000 + FRAME.k)
    with pytest.raises(SymlogitError, match="is a date or a time"):
        fit_frame(tmp_path, frame)
    result = fit_frame(tmp_path, frame, formula="y ~ I(order_date)")
    assert_matches_ols(result, "y ~ order_date", frame)


def test_a_rare_spelling_in_a_constant_column_is_an_error(tmp_path):
    frame = assign_labels(["worker"])
    frame.loc[0, "g"] = "WORKER"
    with pytest.raises(SymlogitError, match="'WORKER' is a rare spelling of 'worker'"):
        fit_frame(tmp_path, frame)
