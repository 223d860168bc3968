"""Where notation can be read in more than one way, the reader asks here which way to take."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Option[Value]:
    """A step that holds only under a `doubtful` option is neither proved nor refuted."""

    value: Value
    meaning: str = ""
    doubtful: bool = False


@dataclass
class Reading:
    """One way through all the choices: the first option of each, except as `picks` says.

    A key that starts with "document" is about a symbol, so it must suit the other steps too.
    """

    picks: Mapping[Hashable, int] = field(default_factory=dict)
    offered: dict[Hashable, Sequence[Option[object]]] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)  # reasons not to trust a counterexample
    notes: list[str] = field(default_factory=list)  # assumptions to show
    uses_definitions: bool = False

    def choose[Value](self, key: Hashable, *options: Option[Value] | None) -> Value:
        given = [option for option in options if option is not None]
        if len(given) > 1:
            self.offered[key] = given
        return given[min(self.picks.get(key, 0), len(given) - 1)].value

    def either(self, key: Hashable, default: bool, meaning: str, doubtful: bool = False) -> bool:
        """`meaning` describes the answer that is not the default."""
        return self.choose(key, Option(default), Option(not default, meaning, doubtful))

    @property
    def taken(self) -> list[Option[object]]:
        picked = ((self.offered.get(key, ()), pick) for key, pick in self.picks.items())
        return [options[pick] for options, pick in picked if 0 < pick < len(options)]


def is_global(key: Hashable) -> bool:
    return isinstance(key, tuple) and key[0] == "document"
