"""A problem and its graph, as the arrays of a `State`."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from cfcheck.formula.domains import Grid
from cfcheck.formula.terms import Var
from cfcheck.runtime import tuning
from cfcheck.search.boxes import arithmetic
from cfcheck.search.boxes.compiled.forks import WORK_ROWS
from cfcheck.search.boxes.compiled.state import GATE, INSTRUCTION, VARIABLE, State
from cfcheck.search.boxes.graph import JUDGED, SUM, VERSUS_OLD, WITHIN, Gate, GateGraph, loose_count
from cfcheck.search.boxes.tables import tables
from cfcheck.search.protocol import Problem

_LEVELS = 32
_HITS = 32


class Layout:
    def __init__(self, problem: Problem, graph: GateGraph, root: int) -> None:
        self.problem, self._graph, self.derived = problem, graph, tuple(graph.derived)
        self.idle: list[State] = []
        self._links: list[int] = []
        self.order = tuple(graph.below(root))
        self._places = {gate: place for place, gate in enumerate(self.order)}
        self.gates = [graph.gates[gate] for gate in self.order]
        # The place of the one gate about sums, if it asks for a gap without which the goal fails.
        about_sums = [gate for gate in self.order if graph.gates[gate].sums]
        is_gap = len(about_sums) == 1 and about_sums[0] in graph.conjuncts(root) and graph.is_gap(about_sums[0])
        self.gap = self._places[about_sums[0]] if is_gap else None
        self._sums = tuple(dict.fromkeys(total for gate in self.gates for total in gate.sums))
        self.tables = tables(self._sums, graph.loose_counts)
        self._shared = self.tables.fields | self._variables() | self._gates()
        self._shared["links"] = self._links

    def take_state(self) -> State:
        """A state for one search, which may put it back among the `idle` when it ends."""
        try:
            return self.idle.pop()
        except IndexError:
            return self._new_state()

    def _new_state(self) -> State:
        features = len(self.problem.features)
        state = State(**self._shared)
        for name in ("gates", "allowed", "instructions", "totals"):
            setattr(state, name, getattr(state, name).copy())
        variables, gates, words = len(state.variables), len(state.gates), len(state.every_leaf)
        loose = int(state.variables["loose_end"].max(initial=0))
        shapes = {
            **dict.fromkeys(["origin", "least", "most", "incumbent"], (features,)),
            **dict.fromkeys(["room", "culprits", "required"], (gates,)),
            **dict.fromkeys(["hit_costs", "hit_single"], (_HITS,)),
            **dict.fromkeys(["truth", "tops"], (2, gates)),
            "sides": (_LEVELS, variables),
            "open": (_LEVELS, loose),
            "alive": (_LEVELS, words),
            "verdicts": (_LEVELS, gates),
            "hit_worlds": (_HITS, features),
            "hit_sides": (_HITS, variables),
            "hit_open": (_HITS, loose),
            "leaves": (2, len(state.starts)),
            **dict.fromkeys(["prices", "marked", "backing"], (loose,)),
            "union": (words,),
            "patched": (2, words),
            "moves": (2 * variables,),
        }
        for name, shape in shapes.items():
            state.allocate(name, shape)
        state.plain_nodes = int(tuning.BOX_PLAIN_NODES + tuning.BOX_PLAIN_NODES_PER_EDGE * len(state.edges))
        return state

    def _link(self, items: Iterable[int]) -> int:
        self._links += items
        return len(self._links)

    def _variables(self) -> dict[str, Any]:
        problem, graph = self.problem, self._graph
        norm = None if problem.power is None else problem.norm
        rows = np.zeros(len(graph.variables), VARIABLE)
        counts = graph.loose_counts
        rows["loose_end"] = np.cumsum(counts)
        rows["loose"] = rows["loose_end"] - counts
        grids = [
            (*v.domain.scaled, v.domain.size) if isinstance(v.domain, Grid) else (0, 1, 1, 0) for v in graph.variables
        ]
        rows["first"], rows["step"], rows["unit"], rows["size"] = np.array(grids, float).reshape(-1, 4).T
        rows["missable"][list(problem.missable)] = True
        for index in problem.real:
            domain = problem.features[index].domain
            assert isinstance(domain, Grid)
            rows["real"][index], rows["low"][index], rows["high"][index] = True, domain.low, domain.high
        if norm:
            rows["weight"][: len(norm.weights)] = norm.weights
            rows["rate"][: len(norm.rates)] = [-1 if rate is None else rate for rate in norm.rates]
        program = arithmetic.Instructions()
        for term, variable in graph.derived.items():
            row = rows[variable.index]
            row["source"], row["reads"], row["reads_end"] = (
                program.value(term),
                len(self._links),
                self._link(term.reads),
            )
        return {
            "features": len(problem.features),
            "variables": rows,
            "instructions": np.array([_instruction(instruction) for instruction in program.instructions], INSTRUCTION),
            "power": float(norm.power) if norm else 1.0,
            "noise": sum(map(_noise, norm.features, rows["rate"].tolist())) if norm else 0.0,
        }

    def _gates(self) -> dict[str, Any]:
        rows = []
        allowed: list[bool] = []
        for gate in self.gates:
            sums = [self._sums.index(total) for total in gate.sums]
            if gate.kind == SUM and (unit := float(self.tables.fields["totals"]["unit"][sums[0]])):
                gate = _sharpened(gate, unit)
            links = len(self._links), self._link(self._places[child] for child in gate.children), self._link(sums)
            need = 1 if gate.kind == JUDGED else gate.need
            first_sum = sums[0] if sums else -1
            rows.append(
                (gate.low, gate.high, gate.kind, need, gate.variable, gate.other, len(allowed), first_sum, *links)
            )
            if gate.kind in (WITHIN, VERSUS_OLD):
                allowed += [value in gate.loose for value in range(loose_count(self._graph.variables[gate.variable]))]
        return {"gates": np.array(rows, GATE), "allowed": allowed}


def equip(state: State) -> None:
    """Make room for the Lagrangian bound."""
    edges, variables = state.edges, len(state.variables)
    forks = len(edges) // 2
    state.sorted_edges = 2 * np.lexsort((edges["cut"][::2], edges["variable"][::2]))
    shapes = {
        **dict.fromkeys(["fork_of", "columns"], (forks,)),
        **dict.fromkeys(["runs", "lowest", "gains", "spent", "benefits", "counted"], (variables + 1,)),
        "multipliers": (len(state.sides), len(edges)),
        "rates": (len(state.sides),),
        "below": (len(edges),),
        "forks": (forks, 4),
        "roots": (len(state.starts),),
        "worth": (forks + len(edges),),
        "work": (WORK_ROWS, forks),
    }
    for name, shape in shapes.items():
        state.allocate(name, shape)
    state.has_multipliers = True


def deepen(state: State) -> None:
    """Double the room on the stack."""
    for name in ("sides", "open", "alive", "verdicts", *(("multipliers", "rates") if state.has_multipliers else ())):
        setattr(state, name, np.concatenate([getattr(state, name)] * 2))


def _sharpened(gate: Gate, unit: float) -> Gate:
    """The gate with its mark just below the first multiple of the unit that passes, if no multiple is in doubt."""
    first, above = math.ceil(gate.low / unit), math.floor(gate.high / unit) + 1
    if first < above and not gate.need:
        return gate
    mark = unit * ((first if gate.need > 0 else above) - 2**-10)
    return gate._replace(low=mark, high=mark)


def _instruction(instruction: arithmetic.Instruction) -> tuple[Any, ...]:
    low = high = instruction.code
    if math.isnan(instruction.code):
        low, high = math.inf, -math.inf
    elif not instruction.exact:
        low, high = math.nextafter(low, -math.inf), math.nextafter(high, math.inf)
    return *instruction[:4], math.isnan(instruction.code), low, high


def _noise(feature: Var, rate: float) -> float:
    """More than the gap can be off because codes are not their decimals."""
    domain = feature.domain
    return 4 * max(rate, 0) * math.ulp(max(abs(domain.low), abs(domain.high))) if isinstance(domain, Grid) else 0.0
