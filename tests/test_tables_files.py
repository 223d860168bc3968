"""File formats and layouts: dialects, headers, summary rows, workbooks and Parquet."""

import decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from test_tables import assert_matches_ols, fit_frame, fit_text, make_frame, predict_text

import symlogit
from symlogit import SymlogitError

FRAME = make_frame()
XY = FRAME[["x", "y"]]
TEXT = FRAME.to_csv(index=False)
HEADER, *LINES = TEXT.splitlines(keepends=True)
EUROPEAN = FRAME.to_csv(index=False, sep=";", decimal=",")
STORES = FRAME.assign(x=FRAME.x.abs(), store=[f"store {n}" for n in FRAME.index])


def fit_path(path, **options):
    return symlogit.fit_table("gaussian", path, target="y", **options)


@pytest.mark.parametrize(
    "text",
    [
        "sep=;\n" + EUROPEAN,
        "Survey, wave 2\nExported, today\n\n" + EUROPEAN + "Source: the office, 2024\n",
        "Target,y\nYear,2024\n\n" + TEXT,
        "# made by a script, on Monday, at noon\n" + HEADER + "# a, b, c, d\n" + "".join(LINES),
        "# " + TEXT,
        HEADER + "".join(LINES[:9]) + HEADER + "".join(LINES[9:]),
        TEXT + "\n* provisional figures\nAll values are rounded\n",
        TEXT + "Collected in spring, by the office\nConfidential\n",
        EUROPEAN.replace("x;k;y", "dose, mg;visits, n;y"),
        f"```csv\n{TEXT}```\n",
        HEADER + "".join(line.replace("\n", ",\n") for line in LINES),
        *(FRAME.to_csv(sep=sep, index_label=False, quoting=2) for sep in " \t,"),
        FRAME.to_string(index=False),
        FRAME.to_csv(index=False, quoting=1).replace(",", ", "),
        FRAME.to_csv(index=False, sep="|"),
    ],
    ids=range(17),
)
def test_layouts_give_the_clean_result(tmp_path, text):
    result = fit_text(tmp_path, text, "gaussian", target="y")
    assert_matches_ols(result, "y ~ x + k", FRAME)
    assert result.dropped == 0


@pytest.mark.parametrize("delimiter", ",\t;")
@pytest.mark.parametrize("cell", ["Action|Comedy", "a; b; c", "a, b, c", '5" pipe', "a\nb", "#fff"])
def test_cells_may_contain_delimiters_and_quotes(tmp_path, delimiter, cell):
    text = XY.assign(tags=cell)[["tags", "x", "y"]].to_csv(index=False, sep=delimiter)
    text = text.replace('"5"" pipe"', cell)
    assert_matches_ols(fit_text(tmp_path, text, "gaussian", formula="y ~ x"), "y ~ x", FRAME)


@pytest.mark.parametrize("rows", [[3], [3, 50], [3, 4]])
def test_an_unclosed_quote_is_named(tmp_path, rows):
    notes = np.where(XY.index.isin(rows), "QUOTE", "ok")
    text = XY.assign(note=notes).to_csv(index=False).replace("QUOTE", '"')
    with pytest.raises(SymlogitError, match="row 5, column 3.*quote is not closed"):
        fit_text(tmp_path, text, "gaussian", formula="y ~ x")


def test_r_quotes_distinguish_the_label_na_from_a_missing_value(tmp_path):
    frame = XY.assign(g=np.array(["NA", "EU", "US", "GAP"])[FRAME.k % 4])
    text = frame.to_csv(index=False, quoting=2).replace('"GAP"', "NA")
    result = fit_text(tmp_path, text, "gaussian", target="y")
    assert result.fit.columns == ["x", "g[NA]", "g[US]"]
    assert result.dropped == (frame.g == "GAP").sum()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (TEXT.encode("utf-16"), "not UTF-8"),
        ((TEXT + "é").encode("latin-1"), r"not UTF-8 text \(line 122\)"),
        ("".join(LINES).encode(), "row 1: expected headings"),
        (b"a\x1b[31m,b\n1,2\n", r"no column 'y'; it has 'a\\x1b\[31m', 'b'"),
        (b"x,y,x\n1,2,3\n", "'x' occurs 2 times"),
        (b"x,y\n1,5,2\n1,7,3\n", "row 2: there are more cells than headings"),
        (b"x,y\n", "no rows"),
        (b"\n\n", "is empty"),
    ],
    ids=range(8),
)
def test_a_malformed_file_is_refused(tmp_path, data, message):
    (tmp_path / "t.csv").write_bytes(data)
    with pytest.raises(SymlogitError, match=message):
        fit_path(tmp_path / "t.csv")


@pytest.mark.parametrize("suffix", [".gz", ".bz2", ".xz", ".zip"])
def test_compressed_files(tmp_path, suffix):
    path = tmp_path / f"t[1].csv{suffix}"
    XY.to_csv(path, index=False)
    assert_matches_ols(fit_path(path), "y ~ x", FRAME)
    path.write_bytes(path.read_bytes()[:50])
    with pytest.raises(SymlogitError, match="could not be decompressed"):
        fit_path(path)


def aggregate_rows(frame, label, statistic="sum"):
    return frame[["x", "y", "k"]].agg([statistic]).round(4).assign(store=label)


def insert_subtotals(label):
    blocks = [STORES[start : start + 30] for start in range(0, len(STORES), 30)]
    parts = [part for block in blocks for part in (block, aggregate_rows(block, label))]
    return [*parts, aggregate_rows(STORES, label and "Grand Total")]


@pytest.mark.parametrize(
    "parts",
    [
        *([STORES, aggregate_rows(STORES, label)] for label in ("Total", "TOTAL:", "Celkem", None)),
        *([STORES, aggregate_rows(STORES, label, "mean")] for label in ("Average", None)),
        [aggregate_rows(STORES, "All stores"), STORES],
        [STORES, aggregate_rows(STORES, None).assign(k=7)],
        [STORES, *(aggregate_rows(STORES, name, name) for name in ("sum", "mean", "std", "max"))],
        [STORES, aggregate_rows(STORES, None), aggregate_rows(STORES, None, "mean")],
        *map(insert_subtotals, ("Subtotal", "North Total", None)),
    ],
    ids=range(13),
)
def test_summary_rows_are_skipped(tmp_path, parts):
    result = fit_frame(tmp_path, pd.concat(parts), drop=["store"])
    assert_matches_ols(result, "y ~ x + k", STORES)
    assert "Skipped rows of totals" in result.notes[0]


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet"])
def test_a_total_is_skipped_in_a_typed_file(tmp_path, suffix):
    frame = pd.concat([STORES, aggregate_rows(STORES, "Total")])
    assert_matches_ols(fit_frame(tmp_path, frame, suffix=suffix, formula="y ~ x"), "y ~ x", STORES)


def test_a_total_that_does_not_add_up_is_named(tmp_path):
    frame = pd.concat([STORES[:100], aggregate_rows(STORES, "Total")])
    with pytest.raises(SymlogitError, match="row 102, column 'store': 'Total' marks a summary"):
        fit_frame(tmp_path, frame, drop=["store"])
    assert fit_frame(tmp_path, frame, drop=["store"], categorical=["store"]).fit.n_obs == 101


@pytest.mark.parametrize("label", ["Total", "average", "Total Wine", "Max"])
def test_a_category_named_like_a_summary_is_data(tmp_path, label):
    frame = FRAME.assign(g=np.where(FRAME.index % 3 == 2, label, "other"))
    assert fit_frame(tmp_path, frame).fit.n_obs == len(FRAME)


def test_sparse_counts_have_no_subtotals(tmp_path):
    counts = np.random.default_rng(0).poisson(0.15, (len(FRAME), 200))
    frame = pd.DataFrame(counts).add_prefix("c").assign(y=FRAME.y)
    assert fit_frame(tmp_path, frame, formula="y ~ c0").fit.n_obs == len(FRAME)


def test_a_doubling_series_has_no_total(tmp_path):
    frame = pd.DataFrame({"x": [1, 1, 2, 4, 8, 16, 32, 64], "y": FRAME.y[:8]})
    assert_matches_ols(fit_frame(tmp_path, frame), "y ~ x", frame)


def test_a_workbook_keeps_precision_and_numeric_headings(tmp_path):
    frame = pd.DataFrame({2020: FRAME.x * 1e-11, 0.5: FRAME.k + 1.001, "y": FRAME.y})
    frame["text"] = [f"{k**2},5" for k in FRAME.k]
    frame["flag"] = FRAME.k % 2 == 0
    result = fit_frame(tmp_path, frame, suffix=".xlsx")
    assert result.fit.columns == ["2020", "0.5", "text", "flag[true]"]
    expected = FRAME.assign(a=FRAME.x, b=frame[0.5], c=FRAME.k**2 + 0.5, d=frame.flag * 1)
    result.fit.coef[0] *= 1e-11
    assert_matches_ols(result, "y ~ a + b + c + d", expected)


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet"])
def test_typed_dates_are_clusters_but_not_predictors(tmp_path, suffix):
    frame = XY.assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(FRAME.k, unit="D"))
    with pytest.raises(SymlogitError, match="column 'day': '2024-01-..' is a date"):
        fit_frame(tmp_path, frame, suffix=suffix)
    result = fit_frame(tmp_path, frame, suffix=suffix, clusters="day")
    assert_allclose(result.fit.se, fit_frame(tmp_path, FRAME, clusters="k").fit.se)
    result = fit_frame(tmp_path, frame, suffix=suffix, categorical=["day"])
    predicted = predict_text(tmp_path, result, "x,day\n0,2024-01-01\n")
    assert predicted == pytest.approx([result.fit.intercept])


def test_workbook_errors_and_rounded_ids_are_named(tmp_path):
    frame = XY.astype(object)
    frame.loc[3, "x"] = "#N/A"
    assert fit_frame(tmp_path, frame, suffix=".xlsx").dropped == 1
    frame.loc[4, "x"] = "#DIV/0!"
    with pytest.raises(SymlogitError, match="row 6, column 'x': '#DIV/0!' is a spreadsheet error"):
        fit_frame(tmp_path, frame, suffix=".xlsx")
    with pytest.raises(SymlogitError, match="rounded as a float"):
        fit_frame(tmp_path, FRAME.assign(k=FRAME.k + 10**17), suffix=".xlsx", clusters="k")


def test_the_sheet_with_the_columns_is_read(tmp_path):
    path = tmp_path / "t.xlsx"
    with pd.ExcelWriter(path) as writer:
        pd.DataFrame().to_excel(writer, sheet_name="Empty")
        notes = pd.DataFrame({"column": ["x", "y"], "meaning": ["dose", "response"]})
        notes.to_excel(writer, sheet_name="Notes", index=False)
        XY.to_excel(writer, sheet_name="Data", index=False, startrow=2, startcol=1)
        writer.sheets["Data"]["A1"] = "A title"
    assert_matches_ols(fit_path(path), "y ~ x", FRAME)
    with pd.ExcelWriter(path, mode="a") as writer:
        XY[:50].to_excel(writer, sheet_name="Pilot", index=False)
    with pytest.raises(SymlogitError, match="'Data', 'Pilot' all have.*--sheet"):
        fit_path(path)
    result = fit_path(path, sheet="pilot")
    assert_matches_ols(result, "y ~ x", FRAME[:50])
    assert len(result.predictions(path, sheet="Data").splitlines()) == 1 + len(FRAME)


def test_a_merged_label_applies_to_its_rows(tmp_path):
    frame = XY.assign(g=np.repeat(["a", "b"], 60))
    frame.to_excel(tmp_path / "t.xlsx", index=False)
    workbook = openpyxl.load_workbook(tmp_path / "t.xlsx")
    workbook.active.merge_cells("C2:C61")
    workbook.save(tmp_path / "t.xlsx")
    result = fit_path(tmp_path / "t.xlsx")
    assert (result.dropped, result.fit.columns) == (0, ["x", "g[b]"])


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_parquet_categories_keep_their_order(tmp_path, library):
    levels, path = ["low", "unused", "mid", "NA"], tmp_path / "t.parquet"
    labels = np.array(["NA", "low", "mid"])[FRAME.k % 3]
    if library == "pandas":
        XY.assign(g=pd.Categorical(labels, levels, ordered=True)).to_parquet(path)
    else:
        pl.DataFrame(XY).with_columns(g=pl.Series(labels, dtype=pl.Enum(levels))).write_parquet(
            path
        )
    assert fit_path(path).fit.columns == ["x", "g[mid]", "g[NA]"]
    for formula, names in (("y ~ g", "g"), ("y ~ C(g)", "C(g)")):
        fit = symlogit.fit_table("gaussian", path, formula=formula).fit
        assert fit.columns == [f"{names}[T.mid]", f"{names}[T.NA]"]
    for options in ({"target": "g"}, {"formula": "C(g) ~ x"}):
        fit = symlogit.fit_table("ordinal", path, **options).fit
        assert fit.classes.tolist() == ["low", "mid", "NA"]


def test_an_unordered_categorical_does_not_order_classes(tmp_path):
    frame = XY.assign(y=pd.Categorical(np.array(["low", "mid", "high"])[FRAME.k % 3]))
    with pytest.raises(SymlogitError, match="--classes"):
        fit_frame(tmp_path, frame, model="ordinal", suffix=".parquet")


def test_parquet_types_and_index(tmp_path):
    frame = pd.DataFrame(
        {
            " x ": [decimal.Decimal(f"{x:.3f}") for x in FRAME.x],
            "code": pd.Categorical(np.array([100, 9, 20])[FRAME.k % 3]),
            "flag": FRAME.k > 5,
            "month": pd.period_range("2020-01", periods=12, freq="M")[FRAME.k],
            "y": FRAME.y,
        }
    )
    frame.index = pd.Index(10**18 + FRAME.k, name="id")
    frame.to_parquet(path := tmp_path / "t.parquet")
    with pytest.raises(SymlogitError, match="column 'month'.*is a date"):
        fit_path(path)
    fit = fit_path(path, clusters="month").fit
    assert fit.columns == [" x ", "code[20]", "code[100]", "flag[true]"]
    assert_allclose(fit_path(path, clusters="id", drop=["month"]).fit.se, fit.se)


def test_a_file_that_expands_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("symlogit.tables.delimited.MIN_DECOMPRESSED_LIMIT", 1000)
    path = tmp_path / "t.csv.gz"
    pd.DataFrame({"x": [0] * 200_000, "y": 1}).to_csv(path, index=False)
    with pytest.raises(SymlogitError, match="expands to more than"):
        symlogit.fit_table("gaussian", path, target="y")
