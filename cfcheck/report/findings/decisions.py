"""Closest worlds, ways, reasons and guarantees, and the account of one decision."""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction
from typing import TYPE_CHECKING, Any

from cfcheck.formula.printer import changes_text, literal_text, value_text, world_text
from cfcheck.model.space import spoken
from cfcheck.report.findings import counted, lines
from cfcheck.report.findings.letters import factor_text, option_text

if TYPE_CHECKING:
    from cfcheck.explain.account import Account, Letter
    from cfcheck.explain.enumeration import Enumeration
    from cfcheck.explain.guarantees import Confidence, Guarantee
    from cfcheck.explain.nearest import Nearest, NoWay, Way
    from cfcheck.explain.reasons import Reason
    from cfcheck.explain.regions import Interval, Region

_LISTED = 20
_NOUNS = {"Way": "way", "Reason": "reason", "Guarantee": "valid explanation"}
_RANKED = 4
_OPTIONS = 3
LETTER_COLUMNS = (
    *("decision", *(f"factor_{rank + 1}" for rank in range(_RANKED)), "further_factors", "enough"),
    *(f"advice_{rank + 1}" for rank in range(_OPTIONS)),
)
ACCOUNT_COLUMNS = (
    *LETTER_COLUMNS,
    *(*(f"reason_{rank + 1}" for rank in range(_RANKED)), "further_reasons"),
    *("recourse", "distance", "blocked_by", "protected_alone"),
)


def nearest(found: Nearest) -> list[str]:
    moves = [changes_text(found.origin, world) for world in found.worlds]
    distance = value_text(found.distance)
    if found.lower_bound is not None:
        best = [f"best found, at distance {distance}: {move}" for move in moves]
        return [*best, f"proved: no world is closer than {value_text(found.lower_bound)}"]
    if found.total == 0:
        return ["no such world (proved)"]
    if found.total == 1:
        return [f"{moves[0]} (distance {distance})"]
    if found.total is None:
        return [f"some of the closest worlds, at distance {distance}:", *moves]
    listed = "" if found.total == len(moves) else f", of which {len(moves)} are"
    return [f"{spoken(found.total)} worlds at distance {distance}{listed}:", *moves]


def nearest_json(found: Nearest) -> object:
    bound = {} if found.lower_bound is None else {"lower_bound": found.lower_bound}
    return {"distance": found.distance, "worlds": found.worlds, "count": found.total, **bound}


def way(found: Way, distance: str | None = None) -> list[str]:
    text = f"{changes_text(found.before, found.changes)} (distance {distance or value_text(found.distance)})"
    wide = [span.formula(name) for name, span in (found.intervals or {}).items() if span.low != span.high]
    return [f"{text}, or any {' and '.join(wide)}" if wide else text]


def way_json(found: Way) -> object:
    return {"changes": found.changes, "distance": found.distance, **_intervals(found.intervals)}


def no_way(_: NoWay) -> list[str]:
    return ["no way (proved)"]


def no_way_json(_: NoWay) -> None:
    return None


def reason(found: Reason) -> list[str]:
    return [" and ".join(found.tests) or "nothing: it holds whatever the values"]


def reason_json(found: Reason) -> dict[str, object]:
    return {"features": found.features, **_intervals(found.intervals)}


def interval_json(span: Interval) -> object:
    return {"low": span.low, "high": span.high}


def _intervals(region: Region | None) -> dict[str, object]:
    return {} if region is None else {"intervals": region}


def enumeration(found: Enumeration[Any]) -> list[str]:
    noun, items = _NOUNS[found.kind.__name__], found.items
    if not items:
        return [f"no {noun} was found; the list is incomplete" if found.cut_off else f"no {noun} (proved)"]
    heading = counted(len(items), noun) + (", and the list is incomplete:" if found.cut_off else ":")
    rest = [f"and {len(items) - _LISTED:,} more, which JSON lists"] if len(items) > _LISTED else []
    return [heading, *(line for item in items[:_LISTED] for line in lines(item)), *rest]


def enumeration_json(found: Enumeration[Any]) -> object:
    return found.items


def guarantee(found: Guarantee) -> list[str]:
    tests = dict(zip(found.reason.features, found.reason.tests, strict=True))
    unstated = " and ".join(tests[name] for name in found.unstated)
    return [*reason(found.reason), f"  left unsaid: {unstated or 'nothing'}"]


def guarantee_json(found: Guarantee) -> object:
    return {**reason_json(found.reason), "unstated": found.unstated, "counterpart": found.counterpart}


def confidence(found: Confidence) -> Iterator[str]:
    yield f"the antecedent alone suffices with chance {value_text(found.chance)}"
    if found.example is None:
        yield "the group has no exception"
    else:
        yield f"the exceptions weigh {value_text(found.exceptions)}, for example {world_text(found.example)}"


def letter(found: Letter) -> Iterator[str]:
    yield f"Decided: {found.decision}"
    for title, part in (("Principal factors", found.factors), ("Advice", found.advice)):
        section = [f"unknown: {part}"] if isinstance(part, str) else lines(part)
        yield from ("", title, *(f"  {line}" for line in section))


def letter_json(found: Letter) -> dict[str, object]:
    factors, advice = ({"unknown": part} if isinstance(part, str) else part for part in (found.factors, found.advice))
    return {"decision": found.decision, "factors": factors, "advice": advice}


def letter_cells(found: Letter) -> tuple[object, ...]:
    """The values under `LETTER_COLUMNS`."""
    factors, advice = found.factors, found.advice
    named = [f"unknown: {factors}"] if isinstance(factors, str) else list(map(factor_text, factors.factors))
    options = [f"unknown: {advice}"] if isinstance(advice, str) else list(map(option_text, advice.options))
    return (
        *(found.decision, *(named + [""] * _RANKED)[:_RANKED], "; ".join(named[_RANKED:])),
        None if isinstance(factors, str) else factors.enough,
        *((options or ["none (proved)"]) + [""] * _OPTIONS)[:_OPTIONS],
    )


def account(found: Account) -> Iterator[str]:
    yield from letter(found.letter)
    for title, section in (
        ("Why that was guaranteed", _why(found.reason)),
        ("What would change it" if found.goal is None else f"What would give {found.goal}", _recourse(found)),
        ("Protected features", _protection(found)),
    ):
        yield from ("", title, *(f"  {line}" for line in section))


def account_json(found: Account) -> object:
    return {
        **letter_json(found.letter),
        "reason": found.reason,
        "ranked": found.reason.tests,
        "nearest": found.nearest,
        "ways": found.shortest,
        "blocked_by": None if found.nearest else _obstacles(found),
        "protected": [protection._asdict() for protection in found.protected],
    }


def account_cells(found: Account) -> tuple[object, ...]:
    """The values under `ACCOUNT_COLUMNS`."""
    tests, best = found.reason.tests, found.nearest
    recourse = changes_text(best.before, best.changes) if best else "none (proved)"
    alone = "; ".join(changes_text(change.before, change.changes) for _, change, _ in found.protected if change)
    return (
        *letter_cells(found.letter),
        *(*(tests + [""] * _RANKED)[:_RANKED], " and ".join(tests[_RANKED:])),
        *(recourse, best.distance if best else None, " and ".join(_obstacles(found))),
        alone or ("none (proved)" if found.protected else ""),
    )


def _obstacles(found: Account) -> list[str]:
    return [one if isinstance(one, str) else f"a distance of at most {literal_text(one)}" for one in found.obstacles]


def _why(found: Reason) -> Iterator[str]:
    if not found.features:
        yield "Every case gets this decision."
        return
    yield "Every case with all of these gets this decision, whatever else is true of it:"
    for rank, (test, (name, value)) in enumerate(zip(found.tests, found.features.items(), strict=True), 1):
        span = (found.intervals or {}).get(name)
        yield f"{rank}. {test}" + (f"  (here {literal_text(value)})" if span and span.low != span.high else "")


def _recourse(found: Account) -> Iterator[str]:
    if found.nearest is None:
        yield "Nothing. It is proved that no allowed change would."
        if found.obstacles:
            yield "It is blocked by:" if len(found.obstacles) == 1 else "It is blocked by these together:"
        yield from (f"- {obstacle}" for obstacle in _obstacles(found))
        return
    covered = any(one.distance == found.nearest.distance for one in found.shortest)
    for one in found.shortest if covered else (found.nearest, *found.shortest):
        rounded = f"{float(one.distance):.3g}"
        yield "- " + way(one, rounded if Fraction(rounded) == one.distance else f"about {rounded}")[0]
    if found.others:
        yield f"- {found.others:,} more that change as few features, all further away or as far"


def _protection(found: Account) -> Iterator[str]:
    if found.nearest and not found.nearest.changes:
        yield "Not checked, since the goal holds already."
    elif not found.protected:
        yield "Not checked, since none was named as protected."
    for factor, alone, in_reason in found.protected:
        if alone:
            yield f"{factor} alone WOULD have been enough: {changes_text(alone.before, alone.changes)}"
        else:
            yield f"{factor} alone would not have been enough (proved)."
            if in_reason:
                yield "  But it is part of the reason above, so it counts when other features change too."
