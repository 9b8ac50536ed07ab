"""The sphere logics, by what they ask of a model."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum

from cfcheck.runtime.errors import InputError, did_you_mean

# The two logics whose models are not spheres.
CAUSAL, PROBABILITY = "scm", "probability"


class Centring(IntEnum):
    """Where a world stands in its own spheres. Each condition implies those before it."""

    NONE = 0
    NORMAL = 1  # it reaches some world
    REFLEXIVE = 2  # it reaches itself
    WEAK = 3  # no world is closer
    STRICT = 4  # every other world is farther


@dataclass(frozen=True)
class Logic:
    name: str
    centring: Centring
    ties: bool = True
    # Whether every world reaches the same worlds.
    uniform: bool = False
    # Whether every world has the same spheres.
    absolute: bool = False


LOGICS = {
    logic.name: logic
    for logic in (
        Logic("V", Centring.NONE),
        Logic("VN", Centring.NORMAL),
        Logic("VT", Centring.REFLEXIVE),
        Logic("VW", Centring.WEAK),
        Logic("VC", Centring.STRICT),
        Logic("VCS", Centring.STRICT, ties=False),
        Logic("VCU", Centring.STRICT, uniform=True),
        Logic("VTU", Centring.REFLEXIVE, uniform=True),
        Logic("VWU", Centring.WEAK, uniform=True),
        Logic("VTA", Centring.REFLEXIVE, uniform=True, absolute=True),
        Logic("VWA", Centring.WEAK, uniform=True, absolute=True),
        Logic("VCA", Centring.STRICT, uniform=True, absolute=True),
    )
}
ALIASES = {"lewis": "VC", "stalnaker": "VCS"}
NAMES = (*LOGICS, *ALIASES, CAUSAL, PROBABILITY)


def canonical(name: str) -> str:
    """A key of `LOGICS`, `CAUSAL` or `PROBABILITY`, for a name in any letter case."""
    for known in NAMES:
        if known.casefold() == name.casefold():
            return ALIASES.get(known, known)
    raise InputError(f"unknown logic `{name}`", hint=did_you_mean(name, NAMES) or f"the logics are {', '.join(NAMES)}")
