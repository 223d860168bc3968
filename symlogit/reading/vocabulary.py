"""What LaTeX commands and characters mean to the reader."""

import unicodedata


def _commands(words: str) -> list[str]:
    return [f"\\{word}" for word in words.split()]


def _greek() -> dict[str, str]:
    letters = {}
    for name in (
        "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho "
        "sigma tau upsilon phi chi psi omega"
    ).split():
        title = name.upper().replace("LAMBDA", "LAMDA")
        for prefix in ("", "var", "up"):
            letters[f"\\{prefix}{name}"] = unicodedata.lookup(f"GREEK SMALL LETTER {title}")
            letters[f"\\{prefix}{name.title()}"] = unicodedata.lookup(
                f"GREEK CAPITAL LETTER {title}"
            )
    return letters


LETTERS = {
    **_greek(),
    r"\ell": "ℓ",
    r"\R": "ℝ",
    r"\Pr": "P",
    r"\imath": "i",
    r"\jmath": "j",
    r"\infty": "∞",
    "∞": "∞",
    r"\E": "𝔼",
}

# Each spelling of a function, in lower case, and the name that the reader knows it by.
FUNCTIONS = {
    **{
        name: name
        for name in (
            "log exp sin cos tan cot sec sinh cosh tanh coth sech arctan arcsin arccos"
        ).split()
    },
    **{name: name for name in "tr det diag max min argmax argmin arg lim erf sign abs lg".split()},
    **{name: name for name in "softmax sigmoid softplus relu logit logsumexp digamma sqrt".split()},
    "ln": "log",
    "trace": "tr",
    "sgn": "sign",
    "sigm": "sigmoid",
    "expit": "sigmoid",
    "logistic": "sigmoid",
    "lse": "logsumexp",
    "sigmod": "sigmoid",
}
# Runs of letters that are one name wherever they stand.
COMMON_NAMES = frozenset(
    "loss cost net out mse nll rss sse bce const new old odds logits error var cov".split()
)

MARKS = {
    **dict.fromkeys("−–—‐", "-"),
    **dict.fromkeys([*_commands("cdot cdotp centerdot bullet"), "·", "⋅", "∙", "•"], "·"),
    **dict.fromkeys([r"\times", "×"], "×"),
    **dict.fromkeys([r"\ast", "∗", r"\star"], "*"),
    **dict.fromkeys([*_commands("odot circ bigodot"), "⊙", "∘"], "⊙"),
    **dict.fromkeys([*_commands("div oslash"), "÷"], "/"),
    **dict.fromkeys([r"\otimes", "⊗"], "⊗"),
    **dict.fromkeys([*_commands("dots ldots cdots vdots ddots dotsc dotsb hdots"), "⋯", "⋮"], "…"),
    **dict.fromkeys([*_commands("top intercal T"), "⊤"], "⊤"),
    **dict.fromkeys([r"\prime", "′", "’"], "'"),
    **dict.fromkeys([*_commands("vert lvert rvert"), "∣"], "|"),
    **dict.fromkeys([*_commands("| Vert lVert rVert parallel"), "∥"], "‖"),
    **dict.fromkeys(_commands("mid given"), "∣"),
    **dict.fromkeys(_commands("{ lbrace"), "⦃"),
    **dict.fromkeys(_commands("} rbrace"), "⦄"),
    **dict.fromkeys([*_commands("lbrack llbracket"), "【"], "["),
    **dict.fromkeys([*_commands("rbrack rrbracket"), "】"], "]"),
    r"\langle": "⟨",
    r"\rangle": "⟩",
    **dict.fromkeys(_commands("ne neq"), "≠"),
    **dict.fromkeys(_commands("le leq leqslant"), "≤"),
    **dict.fromkeys(_commands("ge geq geqslant"), "≥"),
    **dict.fromkeys(_commands("lt ll prec"), "<"),
    **dict.fromkeys(_commands("gt gg succ"), ">"),
    **dict.fromkeys([*_commands("approx simeq cong propto sim succeq preceq"), "∝", "∼"], "≈"),
    **dict.fromkeys(
        [*_commands("coloneqq triangleq doteq defeq coloneq eqqcolon"), "≔", "≜"], ":="
    ),
    r"\equiv": "≡",
    **dict.fromkeys(_commands("leftarrow gets longleftarrow Leftarrow"), "←"),
    **dict.fromkeys(_commands("to rightarrow longrightarrow mapsto"), "→"),
    **dict.fromkeys(
        [
            *_commands(
                "Rightarrow Longrightarrow implies iff Leftrightarrow Longleftrightarrow therefore"
            ),
            "⇔",
            "∴",
            "⟹",
        ],
        "⇒",
    ),
    "\\because": "∵",
    r"\in": "∈",
    r"\forall": "∀",
    r"\pm": "±",
    **dict.fromkeys(_commands("partial part"), "∂"),
    **dict.fromkeys([*_commands("nabla bigtriangledown triangledown"), "▽"], "∇"),
    r"\sum": "∑",
    r"\prod": "∏",
    **dict.fromkeys(_commands("quad qquad hfill hspace"), "gap"),
    **dict.fromkeys(_commands("\\ cr newline"), "row"),
    **dict.fromkeys(_commands("frac dfrac tfrac cfrac nicefrac sfrac"), "frac"),
    **dict.fromkeys(_commands("binom dbinom tbinom"), "binom"),
    **dict.fromkeys([r"\sqrt", "√"], "root"),
    r"\colon": ":",
    "。": ".",
    "、": ",",
}
RELATIONS = frozenset(["=", ":=", "≡", "←", "≠", "≤", "≥", "<", ">", "≈", "∈", "→"])
BRACKETS = {"(": ")", "[": "]", "⦃": "⦄", "⟨": "⟩", "{": "}"}

IGNORED = frozenset(
    _commands(
        """, ; : ! > limits nolimits displaystyle textstyle scriptstyle nonumber notag thinspace
        enspace space ensuremath xspace middle big Big bigg Bigg bigl bigr Bigl Bigr biggl
        biggr Biggl Biggr bigm Bigm small large Large LARGE huge Huge normalsize
        footnotesize scriptsize tiny hline qedhere qed square blacksquare pause allowbreak
        displaybreak it mathstrut strut relax checkmark"""
    )
    + ["\\ ", "\\\n", "~", "$"]
)
DROPPED_WITH_ARGUMENT = frozenset(
    _commands(
        "label tag color phantom vphantom hphantom vspace intertext shortintertext require eqno "
        "ref eqref footnote"
    )
)
TRANSPARENT = frozenset(
    _commands(
        "boxed fbox underline mathop mathrel mathbin mathord smash mathclap cancel bcancel "
        "xcancel alert lefteqn substack mathnormal bbox"
    )
)
BOLD = frozenset(
    _commands("mathbf boldsymbol bm pmb vec bold symbf mathbfit textbf overrightarrow")
)
UPRIGHT = frozenset(
    _commands(
        "mathrm operatorname text textrm mbox hbox textnormal mathsf mathit mathtt textit textsf "
        "texttt"
    )
)
ACCENTS = {
    **dict.fromkeys(_commands("hat widehat"), "\u0302"),
    **dict.fromkeys(_commands("bar overline"), "\u0304"),
    **dict.fromkeys(_commands("tilde widetilde"), "\u0303"),
    r"\dot": "\u0307",
    r"\check": "\u030c",
}
SCRIPT_MARK = "ᶜ"  # ends the name of a calligraphic letter
ALIGNMENTS = frozenset(
    (
        "equation align alignat flalign aligned alignedat eqnarray gather gathered "
        "multline split displaymath math dmath IEEEeqnarray subequations"
    ).split()
)
MATRIX_BRACKETS = {
    "matrix": "",
    "smallmatrix": "",
    "array": "",
    "bmatrix": "[",
    "pmatrix": "(",
    "Bmatrix": "[",
    "vmatrix": "|",
}
