"""Principal factors and advice."""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction
from typing import TYPE_CHECKING

from cfcheck.formula.printer import literal_text
from cfcheck.report.findings import counted, fields, percent
from cfcheck.syntax.quoting import quote_name

if TYPE_CHECKING:
    from cfcheck.explain.letters.advice import Advice, Option
    from cfcheck.explain.letters.factors import Factor, Factors


def factor_text(found: Factor) -> str:
    """The lender's code and wording, or else the factor's name."""
    text = f"{found.code}: {found.wording or found.name}" if found.code else found.wording or found.name
    return f"{text} (PROTECTED)" if found.protected else text


def factors(found: Factors) -> Iterator[str]:
    if not found.compared:
        yield "no factor: it holds already"
        return
    cases = counted(found.compared, "reference case") + (f" out of {found.among:,}" * (found.among > found.compared))
    if not found.factors:
        yield f"no factor counts against this case, compared with {cases}"
        return
    yield f"compared with {cases}:"
    for rank, one in enumerate(found.factors, 1):
        values = ", ".join(f"{quote_name(name)} = {literal_text(value)}" for name, value in one.values.items())
        shown = literal_text(one.values[one.name]) if one.features == (one.name,) else values
        yield f"{rank}. {factor_text(one)}  (here {shown}; gain {literal_text(Fraction(f'{one.gain:.3g}'))})"
    yield f"the values of {percent(found.enough)} of them, in these factors together, would be enough"


def factors_json(found: Factors) -> object:
    return {"factors": found.factors, "enough": found.enough}


def factor_json(found: Factor) -> object:
    declared = {key: value for key in ("code", "wording", "protected") if (value := getattr(found, key))}
    return {"name": found.name, "features": found.features, "gain": found.gain, **declared}


def option_text(found: Option) -> str:
    """The changes in words, with a warning if the option is fragile."""

    def change(name: str) -> str:
        direction = "to" if found.directions[name] == "exactly" and not found.isolated else found.directions[name]
        new, old = literal_text(found.changes[name]), literal_text(found.before[name])
        return f"{quote_name(name)} {direction} {new} (now {old})"

    faults = ["it does not clear the margin"] * found.narrow + ["going further can undo it"] * found.isolated
    text = " and ".join(map(change, found.changes)) or "nothing needs to change"
    return f"{text}; FRAGILE: {', and '.join(faults)}" if faults else text


def advice(found: Advice) -> Iterator[str]:
    if not found.options:
        yield "no way (proved)"
        yield from [f"blocked by: {', '.join(found.obstacles)}"] * bool(found.obstacles)
        return
    if not found.options[0].changes:
        yield option_text(found.options[0])
        return
    heading = "only a fragile way was found" if found.options[0].fragile else counted(len(found.options), "option")
    yield heading + f", for a margin of {literal_text(found.margin)}" * bool(found.margin) + ":"
    for one in found.options:
        rounded = Fraction(f"{float(one.distance):.3g}")
        yield f"- {option_text(one)}  (distance {'about ' * (rounded != one.distance)}{literal_text(rounded)})"


def advice_json(found: Advice) -> object:
    return {"options": found.options, "margin": found.margin, "blocked_by": None if found.options else found.obstacles}


def option_json(found: Option) -> object:
    return fields(found, "changes", "distance", "directions", "fragile")
