"""Probabilities of causation, actual causes, partial evidence and the picture of an SCM."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np

from cfcheck.evaluate.analysis import Analysis, Finding, Kind, Parameter, Site
from cfcheck.formula import build
from cfcheck.formula.domains import BOOL, NUMBER, Value, decode
from cfcheck.formula.printer import literal_text, term_text
from cfcheck.formula.terms import TRUE, And, Chance, Not, Term, Trait, Var, Would
from cfcheck.formula.values import Values
from cfcheck.model.space import World
from cfcheck.runtime.errors import InputError
from cfcheck.syntax.quoting import quote_name

if TYPE_CHECKING:
    from cfcheck.closeness.scm.closeness import Causal
    from cfcheck.explain.causal.causes import Contingency

_NOTED = 4
_DRAWN_VALUES = 4


def necessity(site: Site, cause: Term, effect: Term) -> Values:
    return _chance(site, _undoes(site, cause, effect), And((cause, effect)))


def sufficiency(site: Site, cause: Term, effect: Term) -> Values:
    return _chance(site, Would(cause, effect, site.closeness_name), And((Not(cause), Not(effect))))


def necessity_and_sufficiency(site: Site, cause: Term, effect: Term) -> Values:
    return _chance(site, And((Would(cause, effect, site.closeness_name), _undoes(site, cause, effect))), TRUE)


def _undoes(site: Site, cause: Term, effect: Term) -> Term:
    return Would(Not(cause), Not(effect), site.closeness_name)


def _chance(site: Site, formula: Term, given: Term) -> Values:
    assert site.group is not None
    return site.judge.statistic(Chance(formula, given), site.group)


def posterior(site: Site, formula: Term, seen: tuple[Var, ...] | None) -> Values:
    population = _causal(site).population
    if population is None:
        raise InputError(
            "`posterior` needs the chances of what is not seen, so noises must determine every feature",
            hint="give each root an equation such as `sex := u`, and use no `residual` or `fit`",
        )
    codes = site.origin.points.codes
    features = [
        f
        for f in (site.space.features if seen is None else dict.fromkeys(seen))
        if not np.isnan(codes[:, f.index]).all()
    ]
    return population.evidence.chances(formula, features, codes[:, [f.index for f in features]], site.judge.exact)


def _causal(site: Site) -> Causal:
    from cfcheck.closeness.scm.closeness import Causal

    if not isinstance(closeness := site.closeness, Causal):
        raise InputError("this analysis needs an SCM", hint="declare `closeness c = scm { … }`, and write `using c`")
    return closeness


@dataclass(frozen=True)
class Witness:
    changed: World
    held: World

    def text(self, effect: str) -> str:
        held = f", with {_values(self.held)} held as it is" if self.held else ""
        return f"had {_values(self.changed)}{held}, `{effect}` would be false"


@dataclass(frozen=True)
class CauseAccount(Finding):
    """`failed` is the clause of the definition that does not hold, if any, and `headline` says it in words."""

    headline: str
    effect: str
    failed: str | None
    witnesses: tuple[Witness, ...] = ()

    def data(self) -> object:
        witnesses = [{"changes": witness.changed, "held": witness.held} for witness in self.witnesses]
        return {"cause": self.failed is None, "failed": self.failed, "witnesses": witnesses}

    def lines(self) -> list[str]:
        lead = "under some noise, " if len(self.witnesses) > 1 or self.failed == "AC2" else ""
        return [self.headline, *(lead + witness.text(self.effect) for witness in self.witnesses)]


def why_cause(site: Site, cause: Term, effect: Term) -> CauseAccount:
    from cfcheck.closeness.scm.evidence import observation_in
    from cfcheck.explain.causal.causes import causation

    parts = [observation_in(part) for part in build.conjuncts(cause)]
    features = list(dict.fromkeys(part[0] for part in parts if part))
    if None in parts or not parts:
        raise InputError("a cause gives values to features", hint="join them with `and`, as in `x = 3 and not y`")
    if effect.has(Trait.MODAL | Trait.ROW):
        raise InputError("an effect is a formula of the features, without arrows, groups or analyses")
    (start,) = _causal(site).starts(site.origin, site.judge)
    said, done = (term_text(term, site.judge.declarations.names) for term in (cause, effect))
    denial = f"`{said}` is not a cause of `{done}`"
    for term, text in ((cause, said), (effect, done)):
        if not site.judge.truth(term, site.origin)[0]:
            return CauseAccount(f"{denial}: `{text}` is false", done, "AC1")

    def told(*found: Contingency) -> tuple[Witness, ...]:
        return tuple(
            Witness(
                {feature.name: decode(code, feature.sort) for feature, code in one.changed.items()},
                {feature.name: decode(float(site.row[feature.index]), feature.sort) for feature in one.held},
            )
            for one in found
        )

    found = causation(start, features, effect)
    if not found.covered:
        reason = (
            "that depends on noise which this world leaves open"
            if found.witnesses
            else "no change to it undoes the effect, whatever is held"
        )
        return CauseAccount(f"{denial}: {reason}", done, "AC2", told(*found.witnesses))
    if found.smaller:
        return CauseAccount(f"{denial}: a part of it can be enough", done, "AC3", told(found.smaller))
    return CauseAccount(f"`{said}` is a cause of `{done}`", done, None, told(*found.witnesses))


def cause(site: Site, cause: Term, effect: Term) -> bool:
    account = why_cause(site, cause, effect)
    if len(site.judge.record.notes) < _NOTED:
        site.judge.note("; ".join(account.lines()))
    return account.failed is None


def _values(world: World) -> str:
    return " and ".join(f"{quote_name(name)} = {literal_text(value)}" for name, value in world.items())


@dataclass(frozen=True)
class Vertex:
    """`after` has the chance of each counterfactual value, and is empty without an intervention."""

    name: str
    parents: tuple[str, ...]
    actual: Value
    after: dict[Value, Fraction | float]
    forced: bool

    @property
    def fate(self) -> str:
        return "set" if self.forced else "stays" if set(self.after) <= {self.actual} else "may change"

    def outcomes(self) -> tuple[str, ...]:
        if len(self.after) <= 1:
            return tuple(map(literal_text, self.after))
        ranked = sorted(self.after.items(), key=lambda pair: -pair[1])
        shown = ranked if len(ranked) <= _DRAWN_VALUES else ranked[: _DRAWN_VALUES - 1]
        lines = [(literal_text(value), chance) for value, chance in shown]
        if rest := ranked[len(shown) :]:
            lines.append((f"{len(rest):,} others", sum(chance for _, chance in rest)))
        return tuple(
            f"{text} ({'>99.9' if chance > 0.999 else f'{float(chance) * 100:.3g}'}%)" for text, chance in lines
        )


@dataclass(frozen=True)
class Graph(Finding):
    """The vertices are in causal order."""

    title: str
    vertices: tuple[Vertex, ...]

    drawn_by = "graph"

    def data(self) -> object:
        return [
            {
                "feature": vertex.name,
                "parents": list(vertex.parents),
                "actual": vertex.actual,
                "set": vertex.forced,
                "counterfactual": [{"value": value, "chance": chance} for value, chance in vertex.after.items()],
            }
            for vertex in self.vertices
        ]

    def lines(self) -> list[str]:
        lines = [self.title]
        for vertex in self.vertices:
            after = f" → {', '.join(vertex.outcomes())}" if vertex.fate != "stays" else ""
            origin = "set" if vertex.forced else f"from {', '.join(map(quote_name, vertex.parents))}"
            lines.append(
                f"{quote_name(vertex.name)}: {literal_text(vertex.actual)}{after}"
                + f"  [{origin}]" * bool(vertex.forced or vertex.parents)
            )
        return lines


def graph(site: Site, intervention: Term | None) -> Graph:
    closeness, features = _causal(site), site.space.features
    model, world = closeness.model, site.space.world(site.row)
    (start,) = closeness.starts(site.origin, site.judge)
    title, forced = f"the causes in {quote_name(model.name)}", frozenset[int]()
    marginals: list[dict[Value, Fraction | float]] = [{} for _ in features]
    if intervention is not None:
        title = f"had {term_text(intervention, site.judge.declarations.names)}"
        forced, marginals = start.marginals(intervention)
    # A feature that no equation mentions and no intervention sets would only crowd the picture.
    roots = [
        f.index for f in features if f.index not in model.equations and (model.children[f.index] or f.index in forced)
    ]
    vertices = []
    for index in [*roots, *model.equations]:
        name, parents = features[index].name, tuple(features[i].name for i in model.parents.get(index, ()))
        vertices.append(Vertex(name, parents, world[name], marginals[index], index in forced))
    return Graph(title, tuple(vertices))


_PAIR = (Parameter("cause", Kind.FORMULA), Parameter("effect", Kind.FORMULA))

ANALYSES = (
    Analysis(
        "necessity",
        "the chance that the effect would be absent without the cause, where both are present",
        _PAIR,
        necessity,
        NUMBER,
        of_group=True,
    ),
    Analysis(
        "sufficiency",
        "the chance that the cause would bring the effect, where both are absent",
        _PAIR,
        sufficiency,
        NUMBER,
        of_group=True,
    ),
    Analysis(
        "necessity_and_sufficiency",
        "the chance that the effect follows the cause both ways",
        _PAIR,
        necessity_and_sufficiency,
        NUMBER,
        of_group=True,
    ),
    Analysis("cause", "whether these values are an actual cause of the effect", _PAIR, cause, BOOL),
    Analysis("why_cause", "the witness of an actual cause, or the clause that fails", _PAIR, why_cause),
    Analysis(
        "posterior",
        "the SCM's chance of a formula, given only some of this world's values",
        (Parameter("formula", Kind.FORMULA), Parameter("seen", Kind.FEATURE, None, many=True)),
        posterior,
        NUMBER,
        batched=True,
    ),
    Analysis(
        "graph",
        "the SCM's graph, with actual and counterfactual values",
        (Parameter("intervention", Kind.GOAL, None),),
        graph,
    ),
)
