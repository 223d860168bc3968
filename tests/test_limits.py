"""Limits on formulas, interruption, and the BLAS thread count."""

import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress

import pytest
import threadpoolctl

import symlogit
from symlogit.errors import SymlogitError

TIMEOUT_SECONDS = 30
VALID_STEP = "$$ x + x = 2x $$\n"
OVERSIZED_FORMULAS = {
    "functions": r"\log " * 500 + "y",
    "negated functions": r"\log -" * 500 + "y",
    "functions in brackets": (r"\log " * 20 + "(") * 40 + "y" + ")" * 40,
    "sum operators": r"\sum_i " * 500 + "y",
    "scripts": "y^{" * 200 + "y" + "}" * 200,
    "fractions": r"\frac 1" * 200 + "y",
    "postfix operators": "(" * 45 + "y" + ")!!!!!!!" * 45,
    "relations": "(" + "y<" * 1200 + "y)",
    "matrices": r"\begin{bmatrix}" * 300 + "y" + r"\end{bmatrix}" * 300,
    "terms": "y+" * 1200 + "y",
}


@pytest.mark.parametrize("formula", OVERSIZED_FORMULAS.values(), ids=OVERSIZED_FORMULAS)
def test_an_oversized_formula_is_one_unchecked_step_or_a_short_error(formula):
    report = symlogit.check_text(f"$${formula} = y + y$$\n\n{VALID_STEP}", "markdown")
    assert [step.verdict for step in report.steps] == ["unchecked", "proved"]
    assert "1 proved" in report.html()
    with pytest.raises(SymlogitError, match="more than") as error:
        symlogit.Model.from_latex("deep", rf"y\eta - {formula}")
    assert len(str(error.value)) < 400


@pytest.mark.parametrize(
    ("term", "message"),
    [
        (r"\tanh " * 24 + r"\eta", "more than 12 deep"),
        (r"\sum_{k=1}^3 \eta^k", "cannot contain ∑"),
        (r"\sigma\eta^2 - \hat\sigma", "both be named sigma"),
    ],
)
def test_an_unsupported_loglik_is_a_usage_error(term, message):
    with pytest.raises(SymlogitError, match=message):
        symlogit.Model.from_latex("unsupported", rf"y\eta - {term}")


def test_html_report_shows_unclosed_brackets_as_source():
    report = symlogit.check_text("$$x + x = " + "(" * 25 + "x$$", "markdown")
    assert f"<code>{'(' * 25}x</code>" in report.html()


@pytest.mark.parametrize(
    "text",
    [r"\( a " * 20_000, r"\[ a " * 20_000, r"\begin{align} " * 8000, "$" + r"\text{a}" * 40],
    ids=["inline", "display", "environment", "text"],
)
def test_unclosed_delimiters_are_scanned_once(text):
    start = time.process_time()
    assert symlogit.check_text(f"{text}\n\n{VALID_STEP}", "latex").ok
    assert time.process_time() - start < 5


def test_two_files_that_input_each_other_are_both_reported(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.tex").write_text(rf"{VALID_STEP} \input{{b}}")
    (tmp_path / "b.tex").write_text(r"\input{a}")
    assert set(symlogit.check(".").files) == {"a.tex", "b.tex"}


@pytest.mark.skipif(os.name != "posix", reason="requires POSIX process groups")
@pytest.mark.parametrize(
    ("to_group", "signal_name", "exit_code"),
    [(True, "SIGINT", 130), (False, "SIGINT", 130), (False, "SIGKILL", -9)],
)
def test_a_signal_ends_the_parent_and_its_workers(to_group, signal_name, exit_code):
    script = (
        "import signal, sys, time\n"
        "from symlogit.checking.workers import map_in_processes\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "try:\n"
        "    with map_in_processes(time.sleep, [0] + [600] * 8, 2) as results:\n"
        "        for _ in results: print('started', flush=True)\n"
        "except KeyboardInterrupt:\n"
        "    sys.exit(130)\n"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], process_group=0, **pipes) as process:
        try:
            assert process.stdout.readline() == b"started\n"
            (os.killpg if to_group else os.kill)(process.pid, signal.Signals[signal_name])
            # The pipes stay open as long as any worker runs.
            _, stderr = process.communicate(timeout=TIMEOUT_SECONDS)
        except BaseException:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise
    assert process.returncode == exit_code
    assert signal_name == "SIGKILL" or stderr == b""


def test_overlapping_fits_of_two_modules_restore_the_blas_thread_count():
    def get_thread_counts():
        libraries = threadpoolctl.threadpool_info()
        return [entry["num_threads"] for entry in libraries if entry["user_api"] == "blas"]

    first, second = (symlogit.model(name).compile() for name in ("poisson", "gaussian"))
    with threadpoolctl.threadpool_limits(2, "blas"):
        expected = get_thread_counts()
        with ExitStack() as second_fit, first.own_threads():  # the first to start also ends first
            second_fit.enter_context(second.own_threads())
        assert get_thread_counts() == expected
