import json
import random
import unicodedata

import pytest
from conftest import ROOT

import symlogit

LOGISTIC = (
    r"Let $y^{(i)} \in \{0,1\}$, $h(x) = \frac{1}{1+e^{-\theta^T x}}$ and "
    r"$$l(\theta) = \sum_{i=1}^m y^{(i)} \log h(x^{(i)}) + (1-y^{(i)}) \log(1-h(x^{(i)}))$$ "
)
SOFTMAX = (
    r"With a one-hot $y$, $p_k = \frac{e^{z_k}}{\sum_j e^{z_j}}$, $L = -\sum_k y_k \log p_k$. "
)

# Each is a setting, a true step, and an edit that makes the step false.
CASES = {
    "sigmoid": (
        r"$\sigma(z) = 1/(1+e^{-z})$.",
        r"\sigma'(z) = \sigma(z)(1-\sigma(z))",
        "(1-",
        "(1+",
    ),
    "logistic": (
        LOGISTIC,
        r"\frac{\partial l}{\partial \theta_j} = \sum_{i=1}^m (y^{(i)} - h(x^{(i)})) x_j^{(i)}",
        " x_j^{(i)}",
        "",
    ),
    "softmax": (SOFTMAX, r"\frac{\partial L}{\partial z_k} = p_k - y_k", "p_k - y_k", "y_k - p_k"),
    "jacobian": (
        SOFTMAX,
        r"\frac{\partial p_i}{\partial z_j} = p_i(\delta_{ij} - p_j)",
        "- p_j",
        "- p_i",
    ),
    "least squares": (r"$J(w) = \|Xw - y\|^2$.", r"\nabla_w J = 2X^T(Xw - y)", "2X", "X"),
    "transpose": (
        r"$f = \mathrm{tr}((AXB - C)^T(AXB - C))$.",
        r"\frac{\partial f}{\partial X} = 2A^T(AXB - C)B^T",
        ")B^T",
        ")B",
    ),
    "diagonal": (
        r"With $W$ a diagonal matrix, $S(\beta) = (y - X\beta)^T W (y - X\beta)$.",
        r"\frac{\partial S}{\partial \beta} = -2X^T W y + 2X^T W X \beta",
        "y + 2",
        "y - 2",
    ),
    "stated after a shape": (
        r"The matrix $W$ is $n \times n$, symmetric and positive definite. $J = x^T W x$.",
        r"\nabla_x J = 2Wx",
        "2W",
        "W",
    ),
    "gaussian": (
        r"$\ell = -\frac{n}{2}\log\sigma^2 - \frac{1}{2\sigma^2}\sum_{i=1}^n (x_i-\mu)^2$.",
        r"\frac{\partial \ell}{\partial \mu} = \frac{n}{\sigma^2}(\bar{x} - \mu)",
        "{n}",
        "{1}",
    ),
    "probit": (
        r"With the normal cdf, write $\Phi_i = \Phi(x_i'\beta)$ and $\phi_i = \phi(x_i'\beta)$.",
        r"\frac{\partial \log \Phi_i}{\partial \beta} = \frac{\phi_i}{\Phi_i} x_i",
        r"\frac{\phi_i}{\Phi_i}",
        r"\frac{\Phi_i}{\phi_i}",
    ),
    "chinese": (
        r"设 $y \in \{-1, +1\}$，损失为 $L = \ln(1 + e^{-yz})$，则",
        r"\frac{\partial L}{\partial z} = -\frac{y}{1 + e^{yz}}",
        "e^{yz}",
        "e^{-yz}",
    ),
    "second formula": (
        SOFTMAX + "The labels add up to one.\n\nHence",
        r"L = \log \sum_j e^{z_j} - \sum_k y_k z_k",
        "} - ",
        "} + ",
    ),
}


def verdicts(text, format="markdown"):
    return [step.verdict for step in symlogit.check_text(text, format).steps]


@pytest.mark.parametrize("name", CASES)
def test_a_true_step_is_proved_and_its_slip_refuted(name):
    setting, step, old, new = CASES[name]
    assert old in step
    assert verdicts(f"{setting}\n\n$${step}$$") == ["proved"]
    assert verdicts(f"{setting}\n\n$${step.replace(old, new)}$$") == ["refuted"]


def test_a_remark_about_one_value_does_not_excuse_a_step():
    text = r"""$F = (1-p)^\gamma \log p$.

$$\frac{\partial F}{\partial p} = \frac{(1-p)^\gamma}{p}$$

With $\gamma = 0$ this is cross-entropy."""
    assert verdicts(text) == ["refuted"]


def test_remarks_beside_a_chain_do_not_interrupt_it():
    text = r"""$f(x) = (x+1)^2$. \begin{align} f'(x) &= 2(x+1) && \text{use }\odot\text{ here} \\
    \because u &= x \\ &= 2x + 2 \end{align}"""
    assert verdicts(text) == ["proved", "proved"]


def test_a_missing_bracket_is_repaired_so_that_the_step_holds():
    text = r"$f(x) = x^2 - x$, so $$f'(x) = 2(x - 1 + 1 = 2x - 1$$"
    broken, following = symlogit.check_text(text, "markdown").steps
    assert (broken.verdict, following.verdict) == ("malformed", "proved")
    assert ")" in broken.suggestion


def test_the_command_reports_place_fix_and_exit_code(cli):
    done = cli("check", ROOT / "examples/notes.md", "--format", "json")
    right, wrong = json.loads(done.stdout)["files"][0]["steps"]
    assert done.returncode == 1
    assert (right["verdict"], wrong["verdict"], wrong["line"]) == ("proved", "refuted", 14)
    assert wrong["counterexample"]
    assert "-" in wrong["suggestion"]
    assert "::error file=" in cli("check", ROOT / "examples/notes.md", "--format", "github").stdout


def test_nothing_unread_passes(cli):
    unknown = r"$f(x) = x^2$, $$f'(x) = \mystery{x}$$"
    assert cli("check", "-", stdin=unknown).returncode == 3
    assert cli("check", "-", "--allow-unchecked", stdin=unknown).returncode == 0
    assert cli("check", "-", stdin="No formula.").returncode == 3
    assert cli("check", "absent.md").returncode == 2


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text,
        lambda text: unicodedata.normalize("NFD", text.replace("The gradient", "Dérivée")),
        lambda text: text.replace("\\theta", "θ").replace(" - ", " − "),
    ],
)
def test_variants_give_the_same_verdicts(tmp_path, change):
    path = tmp_path / "notes.md"
    path.write_bytes(change((ROOT / "examples/notes.md").read_text()).encode())
    found = [(step.line, step.verdict) for step in symlogit.check(path).steps]
    assert found == [(13, "proved"), (14, "refuted")]


def test_every_format_is_read_with_positions(tmp_path):
    cell = {"cell_type": "markdown", "source": ["$f(x) = x^2$\n", "$$f'(x) = 3x$$"]}
    files = {
        "main.tex": "\\newcommand{\\sq}[1]{#1^2}\n$f(x) = \\sq{x}$ % $1 = 2$\n\\input{part}",
        "part.tex": "\n\\[ f'(x) = 3x \\]",
        "a.ipynb": json.dumps({"cells": [cell]}),
        "b.rst": ":math:`f(x) = x^2`\n\n.. math::\n\n   f'(x) = 3x\n",
        "c.md": "$f(x) = x^2$\n\n```math\nf'(x) = 3x\n```\n\n```\n$1 = 2$\n```",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    steps = symlogit.check(tmp_path).steps
    found = {(step.place.path.rpartition("/")[2], step.line, step.verdict) for step in steps}
    lines = {"part.tex": 2, "a.ipynb": 2, "b.rst": 5, "c.md": 4}
    assert found == {(name, line, "refuted") for name, line in lines.items()}


def test_comments_declare_facts_and_skip_steps():
    step = "$f(x) = x^T Q x$\n\n$$\\nabla_x f = 2Qx$$"
    assert verdicts(step) == ["unchecked"]
    assert verdicts("<!-- symlogit: Q is symmetric -->\n\n" + step) == ["proved"]
    assert verdicts("$f(x) = x^2$\n\n<!-- symlogit: skip -->\n$$f'(x) = 3x$$") == []


@pytest.mark.parametrize(
    "hostile",
    [
        r"\newcommand{\a}{\a\a} $x = \a$",
        r"\input{main}",
        r"\input{../outside}",
        "$f'(x) = " + "(" * 3000 + "x" + ")" * 3000 + "$",
        "$f'(x) = " + "{" * 3000 + "x" + "}" * 3000 + "$",
        r"$$f'(x) = 9^{9^{9^9}}$$",
        r"$$f'(x) = (x+1)^{99999999}$$",
        r"$$f'(x) = 99999999!$$",
    ],
)
def test_a_limit_is_reported_and_the_rest_is_checked(tmp_path, hostile):
    (tmp_path / "outside.tex").write_text("$$f'(x) = 2x$$")
    (tmp_path / "paper").mkdir()
    (tmp_path / "paper/main.tex").write_text(f"$f(x) = x^2$\n\n{hostile}\n\n$$f'(x) = 2x$$")
    *bad, last = symlogit.check(tmp_path / "paper/main.tex").steps
    assert last.verdict == "proved"
    assert bad
    assert all(step.verdict in ("unchecked", "refuted") and step.message for step in bad)


PIECES = r"""x y_i \theta X^T 2 + - = = ( ) [ ] { } ^ _ ' , & \\ | \| \frac \sum_{i=1}^n \log e^
\partial \nabla \left( \right) \begin{cases} \end{cases} \text{if} \cdots \sqrt \mathbf d ! / \odot
\begin{bmatrix} \end{bmatrix} \hat \prod_k f(x) \in < 0.5""".split()


@pytest.mark.parametrize("seed", range(8))
def test_the_reader_survives_any_input(seed):
    rng = random.Random(seed)
    for _ in range(40):
        noise = " ".join(rng.choices(PIECES, k=rng.randint(1, 12)))
        text = (
            f"$${noise} = {noise} {rng.choice(PIECES)}$$\n\nThen $q(t) = t^3$.\n\n$$q'(t) = 3t^2$$"
        )
        assert verdicts(text)[-1] == "proved", text


def random_formula(rng, depth):
    """LaTeX, and the same function in Python."""
    if not depth:
        number = rng.randint(1, 5)
        return rng.choice([("x", lambda x: x), (str(number), lambda x: number)])
    (a, f), (b, g) = random_formula(rng, depth - 1), random_formula(rng, depth - 1)
    return rng.choice(
        [
            (f"{a} - \\left({b}\\right)", lambda x: f(x) - g(x)),
            (f"[{a}] \\cdot ({b})", lambda x: f(x) * g(x)),
            (f"\\frac{{{a}}}{{1 + ({b})^2}}", lambda x: f(x) / (1 + g(x) ** 2)),
        ]
    )


@pytest.mark.parametrize("seed", range(20))
def test_the_parser_agrees_with_python(seed):
    latex, function = random_formula(random.Random(seed), 3)
    loglik = symlogit.Model.from_latex("m", rf"-(y - \eta)^2 + x + ({latex})").likelihood.loglik
    values = {symbol: 0.7 if symbol.name == "x" else 0 for symbol in loglik.free_symbols}
    assert float(loglik.subs(values)) == pytest.approx(0.7 + function(0.7))


def test_the_html_report_keeps_text_as_text():
    page = symlogit.check_text(r"$f(x)=x$ $$f'(x) = 2 \text{<script>}$$", name="<b>").html()
    assert "<script>" not in page
    assert "<b>" not in page
    assert "refuted" in page


def get_verdicts(markdown):
    return [str(step.verdict) for step in symlogit.check_text(markdown, "markdown").steps]


@pytest.mark.parametrize(
    ("equation", "expected"),
    [
        (r"\frac{d^5}{dx^5} x^5 = 120", "proved"),
        (r"\frac{d^5}{dx^5} x^5 = 1", "refuted"),
        (r"\frac{d^{23}}{dx^{23}} \sin x = -\cos x", "proved"),
        (r"\frac{d^1}{dx^1} x^3 = 3x^2", "proved"),
        (r"\frac{\partial^5}{\partial x^2 \partial y^3} x^3 y^3 = 36x", "proved"),
        (r"\frac{\partial^2}{\partial^2 x} x^3 = 6x", "proved"),
        (r"\partial_x^3 x^3 = 6", "proved"),
        (r"\left(\frac{d}{dx}\right)^3 x^3 = 6", "proved"),
        (r"\frac{d^n}{dx^n} x^n = 1", "unchecked"),
        (r"\partial_x^n x^3 = 3x^2", "unchecked"),
        (r"\nabla_x^3 x^3 = 3x^2", "unchecked"),
        (r"\frac{d^3}{dx^2} x^3 = 6x", "unchecked"),
    ],
)
def test_the_order_of_a_derivative_is_parsed(equation, expected):
    assert get_verdicts(f"$${equation}$$") == [expected]


@pytest.mark.parametrize("derivative", ["f'(x)", r"\frac{df}{dx}"])
@pytest.mark.parametrize("relation", [">", r"\ge"])
def test_a_derivative_is_not_compared_at_a_kink(derivative, relation):
    text = rf"Let $f(x) = \max(0, x)$. $${derivative} = 1\{{x {relation} 0\}}$$"
    assert get_verdicts(text) in (["proved"], ["tested"])


def test_a_derivative_is_compared_beyond_a_threshold():
    assert get_verdicts(r"Let $f(x) = \min(x, 10)$. $$f'(x) = 1$$") == ["refuted"]


def test_a_matrix_whose_rows_and_columns_vary_one_subscript_is_unchecked():
    matrix = r"a_1 & \cdots & a_1 \\ \vdots & & \vdots \\ a_2 & \cdots & a_{n+1}"
    text = rf"$$A = \begin{{pmatrix}} {matrix} \end{{pmatrix}}$$ $$A^T = A$$"
    assert get_verdicts(text) == ["unchecked"]


def test_a_power_of_an_undefined_value_is_unchecked():
    text = r"$R = c^2$ and $$d = \frac{\partial R / \partial v}{\partial^2 R / \partial v^2}$$"
    assert get_verdicts(text + " $$(d + 1)^2 = d^2 + 2d + 1$$") == ["unchecked"]
