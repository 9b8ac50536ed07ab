"""A group beside its counterparts."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from cfcheck.formula.printer import changes_text, literal_text, value_text
from cfcheck.report.findings import fields, percent
from cfcheck.report.findings.decisions import reason_json
from cfcheck.syntax.quoting import quote_name

if TYPE_CHECKING:
    from cfcheck.explain.coupling.disparity import Direction, Disparity, Flips, Shift
    from cfcheck.explain.coupling.exogeneity import Comparison, Exogeneity
    from cfcheck.explain.coupling.pairs import ChanceRange
    from cfcheck.explain.coupling.ranking import Ranked, Ranking

_SHIFTS = 3


def disparity(found: Disparity) -> Iterator[str]:
    there, back = found.directions
    shares = f"{percent(there.before)} where `{there.source}`, and {percent(back.before)} where `{back.source}`"
    yield f"`{found.outcome}`: {shares}"
    # The way back gets no details if they would repeat those of the way there.
    mirrored = back.gain.mirrors(there.lose) and back.lose.mirrors(there.gain)
    for way, detailed in ((there, True), (back, not mirrored)):
        yield f"`{way.source}` as `{way.target}`: {percent(way.before)} → {percent(way.after)}"
        for verb, flips in (("gain", way.gain), ("lose", way.lose)):
            low, high = map(percent, flips.bounds or (0, 0))
            ranged = f" ({low} to {high} over all optimal plans)" * (low != high)
            yield f"  {percent(flips.share)} would {verb} it{ranged}"
            if detailed:
                yield from (f"    {_shift(shift)}" for shift in flips.shifts[:_SHIFTS])
                yield from dict.fromkeys(f"    typical: {changes_text(p.member, p.counterpart)}" for p in flips.typical)


def _shift(shift: Shift) -> str:
    if shift.move is None:
        change, rest = f"{shift.flips:+.3g} on average", f"{shift.rest:+.3g}"
    else:
        change, rest = f"{' → '.join(map(literal_text, shift.move))} in {percent(shift.flips)}", percent(shift.rest)
    if abs(shift.correlation) < 1e-6:
        return f"as in the whole group: {quote_name(shift.feature)} {change}"
    return f"goes with: {quote_name(shift.feature)} {change} (the rest {rest})"


def disparity_json(found: Disparity) -> object:
    return {"outcome": found.outcome, "directions": found.directions}


def direction_json(way: Direction) -> object:
    return {"from": way.source, "to": way.target, **fields(way, "weight", "before", "after", "gain", "lose")}


def flips_json(flips: Flips) -> object:
    return {"share": flips.share, "range": flips.bounds, "typical": flips.typical, "shifts": flips.shifts}


def shift_json(shift: Shift) -> object:
    move = {} if shift.move is None else {"from": shift.move[0], "to": shift.move[1]}
    return {"feature": shift.feature, **move, **fields(shift, "flips", "rest", "correlation")}


def chance_range(found: ChanceRange) -> list[str]:
    low, high, even = map(value_text, (found.least, found.greatest, found.chance))
    if found.least == found.greatest:
        return [f"{low} under every optimal plan"]
    return [f"from {low} to {high} over all optimal plans, and {even} under the one of maximum entropy"]


def ranking(found: Ranking) -> Iterator[str]:
    yield f"`{found.goal}` has the chance {percent(found.chance)}, and would have:"
    for entry in found.ranked:
        yield f"{percent(entry.chance)} if `{entry.antecedent}`"
        if entry.reason is not None:
            entailing = " and ".join(entry.reason.tests) or "true"
            yield f"  `{entailing}` guarantees it, and holds at {percent(entry.covers)} of the counterparts"
    if found.total > len(found.ranked):
        yield f"and {found.total - len(found.ranked)} more, none likelier"
    if found.impossible:
        yield f"no counterparts for {', '.join(f'`{text}`' for text in found.impossible)}"


def ranking_json(found: Ranking) -> object:
    return {"chance": found.chance, "ranked": found.ranked, "count": found.total, "impossible": found.impossible}


def ranked_json(entry: Ranked) -> object:
    explained = None if entry.reason is None else {**reason_json(entry.reason), "covers": entry.covers}
    return {"antecedent": entry.antecedent, "chance": entry.chance, "reason": explained}


def exogeneity(found: Exogeneity) -> list[str]:
    if found.holds:
        return ["relatively exogenous: no other feature is a cause, and no noise is shared with one"]
    return [
        "not relatively exogenous",
        *(f"`{cause}` is a cause of `{feature}`" for cause, feature in found.parents),
        *(f"`{feature}` shares the noise `{noise}` with `{other}`" for noise, feature, other in found.shared),
    ]


def exogeneity_json(found: Exogeneity) -> object:
    parents = [{"cause": cause, "feature": feature} for cause, feature in found.parents]
    shared = [{"noise": noise, "features": features} for noise, *features in found.shared]
    return {"exogenous": found.holds, "parents": parents, "shared": shared}


def comparison(found: Comparison) -> Iterator[str]:
    if found.coupling:
        yield f"`{found.other}` gives {'an optimal coupling' if found.optimal else 'a coupling, not an optimal one'}"
    else:
        yield f"`{found.other}` gives no coupling: {percent(found.mismatch)} of its counterparts miss the target"
    yield f"mean cost {value_text(found.cost)}, against {value_text(found.optimal_cost)} under transport"
    yield f"{percent(found.supported)} of its pairs are in some optimal plan"
    yield f"{percent(found.shared)} of the weight is paired alike by both"
