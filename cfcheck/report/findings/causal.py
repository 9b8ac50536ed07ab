"""Actual causes, and the graph of an SCM."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from cfcheck.formula.printer import literal_text
from cfcheck.model.space import World
from cfcheck.report.findings import counted
from cfcheck.syntax.quoting import quote_name

if TYPE_CHECKING:
    from cfcheck.explain.causal.bounds import NumberRange
    from cfcheck.explain.causal.causes import Causation, Causes
    from cfcheck.explain.causal.graph import Graph, Vertex

_VALUES_SHOWN = 4


def number_range(found: NumberRange) -> Iterator[str]:
    yield str(found)


def causation(found: Causation) -> Iterator[str]:
    denial = f"`{found.cause}` is not a cause of `{found.effect}`"
    match found.failed:
        case None:
            yield f"`{found.cause}` is a cause of `{found.effect}`"
        case "AC1":
            yield f"{denial}: `{found.untrue}` is false"
        case "AC2" if found.witnesses:
            yield f"{denial}: that depends on noise which this world leaves open"
        case "AC2":
            yield f"{denial}: no change to it undoes the effect, whatever is held"
        case "AC3":
            yield f"{denial}: a part of it can be enough"
    lead = "under some noise, " if len(found.witnesses) > 1 or found.failed == "AC2" else ""
    for witness in found.witnesses:
        held = f", with {_values(witness.held)} held as it is" if witness.held else ""
        yield f"{lead}had {_values(witness.changes)}{held}, `{found.effect}` would be false"


def causation_json(found: Causation) -> object:
    return {"cause": found.failed is None, "failed": found.failed, "witnesses": found.witnesses}


def causes(found: Causes) -> Iterator[str]:
    if not found.holds:
        yield f"`{found.effect}` is false, so it has no cause"
        return
    yield f"`{found.effect}` has {counted(len(found.causes), 'cause')}{':' * bool(found.causes)}"
    yield from map(_values, found.causes)


def causes_json(found: Causes) -> object:
    return found.causes


def _values(world: World) -> str:
    return " and ".join(f"{quote_name(name)} = {literal_text(value)}" for name, value in world.items())


def title(found: Graph) -> str:
    return f"had {found.intervention}" if found.intervention else f"the causes in {quote_name(found.model)}"


def outcomes(vertex: Vertex) -> list[str]:
    """The likeliest counterfactual values, with their chances if there are several."""
    if len(vertex.after) <= 1:
        return list(map(literal_text, vertex.after))
    ranked = sorted(vertex.after.items(), key=lambda pair: -pair[1])
    shown = ranked if len(ranked) <= _VALUES_SHOWN else ranked[: _VALUES_SHOWN - 1]
    lines = [(literal_text(value), chance) for value, chance in shown]
    if rest := ranked[len(shown) :]:
        lines.append((f"{len(rest):,} others", sum(chance for _, chance in rest)))
    return [f"{text} ({'>99.9' if chance > 0.999 else f'{float(chance) * 100:.3g}'}%)" for text, chance in lines]


def graph(found: Graph) -> Iterator[str]:
    yield title(found)
    for vertex in found.vertices:
        after = f" → {', '.join(outcomes(vertex))}" if vertex.fate != "stays" else ""
        origin = "set" if vertex.forced else f"from {', '.join(map(quote_name, vertex.parents))}"
        origin = f"  [{origin}]" if vertex.forced or vertex.parents else ""
        yield f"{quote_name(vertex.name)}: {literal_text(vertex.actual)}{after}{origin}"


def graph_json(found: Graph) -> object:
    return found.vertices


def vertex_json(vertex: Vertex) -> object:
    own = {"feature": vertex.name, "parents": vertex.parents, "actual": vertex.actual, "set": vertex.forced}
    return {**own, "counterfactual": [{"value": value, "chance": chance} for value, chance in vertex.after.items()]}
