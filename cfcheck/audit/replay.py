"""Replay the witnesses of a record by evaluating the model at them. No search takes part."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from cfcheck.audit.record import Record
from cfcheck.audit.request import RECORD
from cfcheck.formula import build
from cfcheck.formula.arrays import Floats, Mask, same
from cfcheck.formula.domains import BOOL, encode
from cfcheck.formula.points import Frame, Points
from cfcheck.formula.rewrite import subterms
from cfcheck.formula.terms import Call, Term, Trait, Whenever
from cfcheck.run.tasks import Job
from cfcheck.runtime.errors import InputError
from cfcheck.search.cost import Norm
from cfcheck.spec.queries import Query
from cfcheck.syntax.parser import parse
from cfcheck.syntax.tree import Source

# What kind of witness, and whether each one holds.
Replayed = Iterator[tuple[str, Mask]]


def replay(job: Job, results: Sequence[Record], checks: int) -> tuple[Counter[str], list[str]]:
    """How many witnesses of each kind hold, and what is wrong with the others.

    The last results are those of the user's own `checks`.
    """
    queries, held, faults = job.queries(), Counter[str](), []
    if len(queries) != len(results):
        return held, [f"the spec has {len(queries)} queries, and the record {len(results)} results"]
    for position, (query, result) in enumerate(zip(queries, results, strict=True)):
        witnesses = _Replay.counterexample if position >= len(queries) - checks else _Replay.witnesses
        try:
            for kind, holds in witnesses(_Replay(query), result):
                held[kind] += int(holds.sum())
                if not holds.all():
                    faults.append(f"{query.label}: {(~holds).sum():,} of {len(holds):,} witnesses do not hold")
        except (InputError, LookupError, TypeError, ValueError, AttributeError, AssertionError, OverflowError):
            faults.append(f"{query.label}: a witness is missing or malformed")
    return +held, faults


def _alike(these: Floats, those: Floats) -> Mask:
    return np.asarray(same(these, those).all(axis=1))


class _Replay:
    def __init__(self, query: Query) -> None:
        self.query, self.judge, self.space = query, query.context.judge, query.context.space
        self.rows = next(iter(query.context.rows.values()))
        self.data = self.rows.points.codes

    def witnesses(self, result: Record) -> Replayed:
        if result["status"] == "error" or (result["value"] is None and result["status"] == "unknown"):
            return
        term = self.query.terms[0]
        if result["status"] == "fail":
            (claim,) = (part for part in subterms(term) if isinstance(part, Whenever))
            yield from self.pair(claim, result["witness"])
        elif isinstance(term, Call):
            arguments = dict(term.arguments)
            if term.name == "cheapest":
                yield from self.ways(arguments["goal"], self.judge.closeness(term.closeness).cost, result)
            elif term.name == "grounds":
                yield from self.reasons(arguments["formula"], result)
            elif term.name == "disparity":
                yield from self.matches(result["value"], **arguments)
            elif term.name == "proxies":
                yield from self.proxies(arguments["property"], result["value"]["proxies"])
            elif term.name == "advice":
                yield from self.advice(build.conjunction([arguments["goal"], arguments["allowed"]]), result)
            elif term.name == "regions":
                yield from self.regions(result["value"])

    def counterexample(self, result: Record) -> Replayed:
        """Of a check that speaks of one input alone. Any other would take a search, so it is left to the second run."""
        if result["status"] in ("unknown", "error") or result["value"] or self.query.logic:
            return
        if not self.query.terms[0].has(Trait.MODAL | Trait.ROW):
            world = self.worlds([result["witness"]["world"]])
            real = self.is_world(world) | _alike(self.data, world).any()
            yield "inputs at which a check of the spec is false", real & ~self.holds(self.query.terms[0], world)

    def advice(self, goal: Term, result: Record) -> Replayed:
        found = zip(result["rows"], result["value"], strict=True)
        if options := [(row, option["changes"]) for row, advice in found for option in advice["options"]]:
            rows, changes = zip(*options, strict=True)
            before = self.data[list(rows)]
            yield (
                "options of advice, as allowed changes that work",
                self.reaches(goal, before, self.changed(before, changes)),
            )

    def regions(self, found: Sequence[Record]) -> Replayed:
        for region in found:
            share = np.average(self.picked(region["formula"]), weights=self.rows.weights.floats())
            yield "regions, with their shares of the rows", np.array([math.isclose(share, region["weight"])])

    def pair(self, claim: Whenever, witness: Record) -> Replayed:
        after = self.worlds(witness["counterparts"])
        before = self.worlds([witness["world"]] * len(after))
        kept = [feature.index for feature in self.space.features if feature.index not in claim.free]
        if self.query.group is self.query.context.all:
            real = self.is_world(before) | _alike(self.data, before[:1]).any()
        else:
            real = _alike(before, self.data[witness["row"]])
        breach = build.conjunction([claim.antecedent, build.negation(claim.consequent)])
        alone = _alike(before[:, kept], after[:, kept])
        parted = self.holds(claim.consequent, before) & self.reaches(breach, before, after)
        yield "pairs that differ only in what is protected", real & alone & parted

    def ways(self, goal: Term, cost: object, result: Record) -> Replayed:
        assert isinstance(cost, Norm)
        found = {row: way for row, way in zip(result["rows"], result["value"], strict=True) if way is not None}
        if found:
            before = self.data[list(found)]
            after = self.changed(before, [way["changes"] for way in found.values()])
            distances = (cost.distance(cost.between(old, new))[0] for old, new in zip(before, after, strict=True))
            priced = [math.isclose(far, way["distance"]) for far, way in zip(distances, found.values(), strict=True)]
            yield "changes that undo a refusal, with their costs", self.reaches(goal, before, after) & np.array(priced)

    def reasons(self, formula: Term, result: Record) -> Replayed:
        if result["rows"]:
            rows = self.data[result["rows"]]
            own = _alike(rows, self.changed(rows, [reason["features"] for reason in result["value"]]))
            yield "reasons, as values of a refused row", own & self.holds(formula, rows)

    def matches(self, found: Record, outcome: Term, first: Term, second: Term) -> Replayed:
        for direction, (start, end) in zip(found["directions"], [(first, second), (second, first)], strict=True):
            for flip, gained in (("gain", True), ("lose", False)):
                if pairs := direction[flip]["typical"]:
                    before, after = (self.worlds([pair[side] for pair in pairs]) for side in ("member", "counterpart"))
                    flipped = (self.holds(outcome, before) != gained) & (self.holds(outcome, after) == gained)
                    yield "typical pairs from two groups", flipped & self.holds(start, before) & self.holds(end, after)

    def proxies(self, group: Term, found: Sequence[Record]) -> Replayed:
        inside, weights = self.holds(group, self.data), self.rows.weights.floats()
        for proxy in found:
            picked = weights * self.picked(proxy["formula"])
            both = (picked * inside).sum()
            recorded = [proxy["precision"] * picked.sum(), proxy["recall"] * (weights @ inside)]
            yield "proxies, with their precision and recall", np.array([np.allclose(recorded, both)])

    def picked(self, formula: str) -> Mask:
        (rule,) = parse(Source(RECORD, formula), "terms").children
        return self.holds(self.query.resolver.plain(rule, "a rule", BOOL), self.data)

    def holds(self, formula: Term, worlds: Floats) -> Mask:
        return self.judge.truth(formula, Frame(Points(worlds)))

    def reaches(self, goal: Term, before: Floats, after: Floats) -> Mask:
        """Whether each move is to a possible world, and meets the goal."""
        holds = self.is_world(after, before)
        frame = Frame(Points(before[holds])).step(Points(after[holds]), np.arange(holds.sum()))
        holds[holds.copy()] = self.judge.truth(goal, frame)
        return holds

    def is_world(self, worlds: Floats, start: Floats | None = None) -> Mask:
        """A value that a move keeps from its `start` is allowed, even if it is not possible."""
        changed = worlds if start is None else np.where(same(start, worlds), self.space.corner, worlds)
        return self.space.has(changed) & self.holds(build.conjunction(self.space.constraints), worlds)

    def worlds(self, written: Sequence[Mapping[str, Any]]) -> Floats:
        return np.array([[encode(world[f.name], f.sort) for f in self.space.features] for world in written])

    def changed(self, worlds: Floats, changes: Sequence[Mapping[str, Any]]) -> Floats:
        moved = worlds.copy()
        for world, change in zip(moved, changes, strict=True):
            for name, value in change.items():
                feature = self.space.named[name]
                world[feature.index] = encode(value, feature.sort)
        return moved
