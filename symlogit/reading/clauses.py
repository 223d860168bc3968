"""Cut a displayed formula into rows, and each row into statements and remarks."""

import re
from dataclasses import replace

from symlogit.reading.parser import matches
from symlogit.reading.tokens import Token, spelled
from symlogit.reading.vocabulary import RELATIONS

_JOINING = frozenset(["+", "-", "·", "×", "*", "⊙", "/"])


_SEPARATORS = frozenset([",", ";", ":", "⇒", "∵", "∀", "."])


ANNOTATION = "&&"  # what follows it on a row is a remark


def top_level(tokens: list[Token]) -> list[int]:
    """The positions that no bracket encloses. A sign that opens a row is never enclosed."""
    partners, positions, position = matches(tokens)[0], [], 0
    while position < len(tokens):
        positions.append(position)
        end = partners.get(position, position)
        if (
            tokens[position].text in "([⦃"
            and re.search(r"(row|&)=", spelled(tokens[position:end]))
            and "begin" not in spelled(tokens[position:end])
        ):
            end = position
        position = end + 1
    return positions


def without_labels(
    tokens: list[Token],
) -> tuple[list[Token], list[tuple[list[Token], list[Token]]]]:
    """Take out the labels of \\underbrace. One that is a symbol may be defined by its part."""
    kept: list[Token] = []
    partners, starts, labels, position = matches(tokens)[0], [], [], 0
    while position < len(tokens):
        token = tokens[position]
        if token.kind == "mark" and token.text == "mark":
            starts.append(len(kept))
        elif token.kind == "mark" and token.text == "label" and starts and position + 1 in partners:
            label = [
                t
                for t in tokens[position + 2 : partners[position + 1]]
                if t.text not in ("=", ":=", "≡")
            ]
            part = kept[starts.pop() :]
            if (
                label
                and part
                and label[0].kind == "name"
                and len(label[0].text) < 3
                and not any(t.text == "×" for t in label)
            ):
                labels.append((label, part))
            position = partners[position + 1]
        else:
            kept.append(token)
        position += 1
    return kept, labels


def without_layout(tokens: list[Token]) -> list[Token]:
    """An array or a brace that only lays out equations is dropped. One that gives cases is named
    so.
    """
    tokens = list(tokens)
    for position, token in enumerate(tokens):
        void = (
            next(
                (n for n in range(position + 1, len(tokens)) if tokens[n].text in ("void", "⦄")),
                None,
            )
            if token.text == "⦃"
            else None
        )
        if (
            void is not None
            and tokens[void].text == "void"
            and any(t.text == "row" for t in tokens[position:void])
        ):
            inner = [
                n for n in (position + 1, void - 1) if tokens[n].text.startswith(("begin ", "end "))
            ]
            for n in inner if len(inner) == 2 else ():
                tokens[n] = replace(tokens[n], text="void")
            tokens[position], tokens[void] = (
                replace(token, text="begin cases"),
                replace(tokens[void], text="end cases"),
            )
    tokens = [token for token in tokens if token.text != "void" or token.kind != "mark"]
    partners, dropped = matches(tokens)[0], set()
    for position, end in sorted(partners.items()):
        previous = tokens[position - 1].text if position and position - 1 not in dropped else "row"
        if tokens[position].text.startswith("begin ") and (
            previous in ("row", "&", "⇒", ",", ":", "gap") or tokens[position - 1].kind == "text"
        ):
            inside = tokens[position + 1 : end]
            follows = tokens[end + 1].text if end + 1 < len(tokens) else "row"
            if follows not in RELATIONS and any(
                inside[n].text in RELATIONS for n in top_level(inside)
            ):
                dropped |= {position, end}
    return [
        replace(token, text="row") if position in dropped else token
        for position, token in enumerate(tokens)
    ]


def rows_of(tokens: list[Token]) -> list[list[Token]]:
    """A row that only carries on the expression above it is joined to that row."""
    breaks = [position for position in top_level(tokens) if tokens[position].text == "row"]
    rows: list[list[Token]] = []
    for start, end in zip([-1, *breaks], [*breaks, len(tokens)], strict=True):
        row = tokens[start + 1 : end]
        content = [token for token in row if token.text not in ("&", "gap")]
        if not content:
            continue
        above = [token for token in rows[-1] if token.text not in ("&", "gap")] if rows else []
        signs = [n for n in top_level(content) if content[n].text in RELATIONS]
        aligned = (
            signs
            and "&" in [t.text for t in row[1 : row.index(content[signs[0]]) + 2]]
            and row[0].text != "&"
        )
        opens = content[0].text in _JOINING and not (
            content[0].text == "-" and (aligned or (signs and row[0].text != "&"))
        )
        if above and (opens or above[-1].text in _JOINING | RELATIONS):
            repeated = above[-1].text == content[0].text
            rows[-1] = _without_remark(rows[-1]) + row[row.index(content[0]) + repeated :]
        else:
            rows.append(row)
    return rows


def _without_remark(row: list[Token]) -> list[Token]:
    while row and (row[-1].text in ("&", "gap") or row[-1].kind == "text"):
        row = row[:-1]
    return row


def clauses_of(row: list[Token]) -> list[tuple[str, list[Token]]]:
    """The statements of one row, each with the words and signs that come before it."""
    clauses: list[tuple[str, list[Token]]] = [("", [])]
    top = top_level(row)
    units = [row[start:end] for start, end in zip(top, [*top[1:], len(row)], strict=True)]
    for number, unit in enumerate(units):
        token, current = unit[0], clauses[-1][1]
        rest = [u for u in units[number + 1 :] if u[0].text not in ("&", "gap")]
        words = token.text if token.kind == "text" or token.text in ("⇒", "∵") else ""
        if token.text in ("&", "gap"):
            joined = (
                not current
                or not rest
                or current[-1].text in _JOINING | RELATIONS
                or rest[0][0].text in (_JOINING - {"-"}) | RELATIONS
            )
            remark = (
                rest
                and (
                    rest[0][0].text in "(["
                    or rest[0][0].kind == "name"
                    and len(rest[0][0].text) > 2
                )
                and len(rest) == 1
                and (token.text == "gap" or units[number - 1][0].text == "&")
            )
            statement = any(u[0].text in RELATIONS for u in rest) and any(
                t.text in RELATIONS for t in current
            )
            if token.text == "&" and number and units[number - 1][0].text == "&" and not joined:
                remark, words = True, ANNOTATION
            if joined or not (
                remark
                or statement
                or any(u[0].kind == "text" for u in rest)
                or current[-1].text in ("i", "j")
            ):
                continue
        elif token.text == "(" and (
            any(t.kind == "text" for t in unit) or _is_aside(unit, current, rest)
        ):
            clauses += [
                *(
                    clauses_of(unit[1:-1])
                    if any(t.text in RELATIONS for t in unit) and len(unit) < 12
                    else []
                ),
                (" ".join(t.text for t in unit if t.kind == "text"), []),
            ]
            continue
        elif token.text == "→" and any(t.text == "=" for t in current):
            words = "⇒"
        elif token.text == "," and (
            current[-1:]
            and current[-1].text == "…"
            or rest[:1]
            and rest[0][0].text == "…"
            or _in_range(current, rest)
        ):
            current += unit
            continue
        elif token.text not in _SEPARATORS and token.kind != "text":
            current += (
                [t for t in unit if t.text != "gap" or any(u.text.endswith("cases") for u in unit)]
                if token.text.startswith("begin") or any(t.text.startswith("begin") for t in unit)
                else [t for t in unit if t.text not in ("&", "gap", "row")]
            )
            continue
        clauses.append((words, [])) if current else clauses.append(
            (clauses.pop()[0] + " " + words, [])
        )
    unwrapped = [
        (words, c[1:-1] if n and len(c) > 2 and c[0].text == "(" and top_level(c) == [0] else c)
        for n, (words, c) in enumerate(clauses)
    ]
    return [(words, clause) for words, clause in unwrapped if clause or words.strip()]


def _is_aside(unit: list[Token], current: list[Token], rest: list[list[Token]]) -> bool:
    """A condition in brackets at the end of a row, such as (i ≠ j)."""
    called = current and (
        current[-1].text in ("P", "p", "𝟙", "I", "1", "δ")
        or current[-1].text in _JOINING | RELATIONS
    )
    return (
        not rest
        and bool(current)
        and not called
        and len(unit) > 4
        and unit[1].kind == "name"
        and unit[2].text in RELATIONS
        and "|" not in spelled(unit)
        and "∣" not in spelled(unit)
    )


def _in_range(current: list[Token], rest: list[list[Token]]) -> bool:
    """Within i = 1, 2, …, n."""
    return (
        bool(current)
        and current[-1].kind == "number"
        and bool(rest)
        and rest[0][0].kind == "number"
        and not any(u[0].text in RELATIONS for u in rest)
    )
