"""The named principles of conditional logic: in each logic, and under each closeness of a spec."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import resources
from itertools import chain, zip_longest

import numpy as np

from cfcheck.evaluate.judge import Record
from cfcheck.formula import build
from cfcheck.formula.domains import BOOL, Categories
from cfcheck.formula.points import Points
from cfcheck.formula.printer import term_text, world_text
from cfcheck.formula.rewrite import subterms
from cfcheck.formula.terms import Compare, Const, Not, Term, Trait, Var, Would
from cfcheck.model.groups import Listed, Population
from cfcheck.prove import causal
from cfcheck.prove.entailment import prove
from cfcheck.prove.equations import Signature
from cfcheck.prove.instances import Bench, Trial
from cfcheck.prove.logics import CAUSAL, LOGICS
from cfcheck.prove.premises import Proof
from cfcheck.runtime import clock
from cfcheck.runtime.errors import InputError, did_you_mean
from cfcheck.spec.context import IMPLICIT, Context, Supplies
from cfcheck.spec.queries import DEFAULT_TIMEOUT, Query
from cfcheck.spec.rows import naming
from cfcheck.syntax.parser import one_term, parse
from cfcheck.syntax.quoting import quote_name
from cfcheck.syntax.tree import Source

MOST_ATOMS, MOST_WORLDS = 10, 32
# A feature with more values than this is tried only at some of those that the worlds have.
_FEW_VALUES = 5
_LISTED = 2**14
COLUMNS = (*LOGICS, CAUSAL)


@dataclass(frozen=True)
class Principle:
    name: str
    text: str
    formula: Term
    letters: tuple[Var, ...]


@cache
def _catalogue() -> dict[str, Principle]:
    text = resources.files("cfcheck.specs").joinpath("logic/principles.cf").read_text(encoding="utf-8")
    context = Context([], Supplies())
    queries = [Query.of(node, context) for node in parse(Source("principles.cf", text)).children]
    return {
        query.label: Principle(query.label, query.body.written, asked.conclusion, tuple(asked.letters.values()))
        for query, asked in zip(queries, map(Query.entailment, queries), strict=True)
        if query.label
    }


def principles(names: Sequence[str] = ()) -> list[Principle]:
    """The principles of these names, or all."""
    catalogue = _catalogue()
    for name in names:
        if name not in catalogue:
            raise InputError(f"no principle is called `{name}`", hint=did_you_mean(name, catalogue))
    return [catalogue[name] for name in dict.fromkeys(names or catalogue)]


def in_logic(principle: Principle, logic: str) -> int | str:
    """A cell of the table: `valid`, or the number of worlds in a smallest countermodel.

    A causal model has no such number, so there it is `fails`, or `n/a` if an antecedent holds an arrow.
    """
    formula = principle.formula
    if logic == CAUSAL:
        if any(isinstance(part, Would) and part.antecedent.has(Trait.ARROW) for part in subterms(formula)):
            return "n/a"
        equations = causal.prove([], formula, Signature(principle.letters, {}))
        assert isinstance(equations, Proof) or not equations.satisfies(formula)
        return "valid" if isinstance(equations, Proof) else "fails"
    if isinstance(found := prove([], formula, LOGICS[logic]), Proof):
        return "valid"
    assert found.smallest and found.model.belongs_to(LOGICS[logic]) and not found.model.satisfies(formula)
    return len(found.model)


@dataclass(frozen=True)
class Survey:
    """How the principles fared under one closeness. `failures` are `refute` queries for the spec, by principle."""

    closeness: str
    worlds: str
    atoms: tuple[str, ...]
    trials: dict[str, Trial]
    failures: dict[str, str]


def under_closenesses(
    context: Context,
    chosen: Sequence[Principle],
    closenesses: Sequence[str] = (),
    *,
    at: Population | None = None,
    atoms: Sequence[str] = (),
    timeout: float | None = None,
) -> Iterator[Survey]:
    """`atoms` are the formulas to put for letters, and `timeout` is for one principle under one closeness."""
    declared = context.of_kind("closeness")
    for name in closenesses:
        if name not in declared:
            raise InputError(f"`{name}` is not a declared closeness", hint=did_you_mean(name, declared))
    for name in dict.fromkeys(closenesses or declared or [IMPLICIT]):
        label = name or "l1()"
        with context.lock:
            context.judge.record, context.judge.exact = Record(), True
            with clock.TimeLimit(DEFAULT_TIMEOUT):
                worlds, scope = _worlds(at or context.closeness(name).population, context)
            written = (one_term(Source("<atom>", text), "an atom is one formula") for text in atoms)
            terms = [context.resolver().plain(atom, "an atom", BOOL) for atom in written] or _atoms(worlds, context)
            bench, trials = Bench(context.judge, name, worlds, terms), {}
            for principle in chosen:
                clock.progress(f"{label}: {principle.name}")
                with clock.TimeLimit(timeout):
                    trials[principle.name] = bench.trial(principle.formula)
        using = f" using {quote_name(name)}" if name else ""
        failures = {
            principle: f'refute "{principle}" at {_name(worlds, trial.world, context)}{using}: '
            + _filled(_catalogue()[principle].text, trial.failure, context)
            for principle, trial in trials.items()
            if trial.failure is not None
        }
        yield Survey(label, scope, tuple(term_text(term, context.names) for term in terms), trials, failures)


def _filled(principle: str, filling: Mapping[str, Term], context: Context) -> str:
    """The principle as the catalogue writes it, with formulas for its letters."""

    def written(word: re.Match[str]) -> str:
        if (term := filling.get(word[0])) is None:
            return word[0]
        text = term_text(term, context.names)
        match term:
            case Var() | Not() | Compare(right=Const()):
                return text
        return f"({text})" if " " in text else text

    return re.sub(r"\w+", written, principle)


def _worlds(group: Population | None, context: Context) -> tuple[Points, str]:
    """The worlds to try, and how to describe them. Real rows are preferred to all that is possible."""
    judge = context.judge
    group = group or (context.group(next(iter(context.rows))) if context.rows else context.everything)
    if group.size(None) > _LISTED and not isinstance(group, Listed):
        found = [group.find(atom, judge) for atom in _atoms(None, context)]
        points = Points.concatenate([point for point in found if point is not None])
        return points, f"{len(points)} worlds that were picked from {group.description}"
    points = group.sample(None, judge).points
    noun, total = group.noun if isinstance(group, Listed) else "world", len(points)
    if not total:
        raise InputError("the group is empty")
    if total <= MOST_WORLDS:
        return points, f"all {total} {noun}s" if total > 1 else _name(points, 0, context)
    index = np.sort(np.random.default_rng(0).choice(total, MOST_WORLDS, replace=False))
    return points.take(index), f"a sample of {MOST_WORLDS} of the {total:,} {noun}s"


def _atoms(worlds: Points | None, context: Context) -> list[Term]:
    """`feature = value` and the classifiers' labels. If there are too many, a few subjects with two values each."""
    subjects: list[list[Term]] = []
    for classifier in map(context.classifier, context.of_kind("classifier")):
        if isinstance(sort := classifier.sort, Categories):
            labels: list[Term] = [Compare("=", classifier, Const(label, sort)) for label in sort.names]
            subjects.append([classifier, Not(classifier)] if sort.boolean else labels)
    for feature in context.space.features:
        domain = feature.domain
        codes = domain.at(np.unique(np.linspace(0, domain.size - 1, _FEW_VALUES).round()))
        if domain.size > _FEW_VALUES and worlds is not None:
            seen, counts = np.unique(worlds.codes[:, feature.index], return_counts=True)
            common = seen[np.argsort(-counts, kind="stable")]
            codes = np.array(list(dict.fromkeys([*common[domain.holds(common)], *codes]))[:_FEW_VALUES])
        values: list[Term] = [Compare("=", feature, build.literal(feature, code)) for code in codes.tolist()]
        subjects.append([feature, Not(feature)] if feature.sort == BOOL else values)
    if not subjects:
        raise InputError("this spec has no features, so the principles have no instances in it")
    by_turns = filter(None, chain.from_iterable(zip_longest(*subjects[: MOST_ATOMS // 2])))
    kept = set(list(by_turns)[:MOST_ATOMS])
    return [atom for atom in chain.from_iterable(subjects) if atom in kept]


def _name(worlds: Points, position: int, context: Context) -> str:
    point = worlds.take(slice(position, position + 1))
    (number,), (name,) = naming(point, context)
    if name is None:
        return world_text(context.space.world(point.codes[0]))
    return quote_name(name) if name in context.nodes else f"{quote_name(name.rpartition('[')[0])}[{number}]"
