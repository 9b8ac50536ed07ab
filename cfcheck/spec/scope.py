"""What a verdict about `all` covers, in a few words."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np

from cfcheck.classifiers.forms import TreeEnsemble
from cfcheck.formula import build
from cfcheck.formula.arrays import Floats
from cfcheck.formula.domains import Categories, Domain, Grid, only_steps
from cfcheck.formula.printer import literal_text
from cfcheck.formula.rewrite import subterms
from cfcheck.formula.terms import Arrow, Call, Changes, Compare, Const, Had, Keep, Old, Predict, Term, Trait, Var
from cfcheck.spec.literals import described
from cfcheck.syntax.quoting import quote_name

if TYPE_CHECKING:
    from cfcheck.spec.context import Context

EVERY_INPUT = "every possible input"
_NAMED = 3
# No library takes a number beyond this, so a threshold there only parts `missing` from the numbers.
_LARGEST = 3e38


def covered(terms: Sequence[Term], context: Context) -> str:
    """The inputs at which these terms were read. A feature's limits are left out where they cannot matter.

    For a rule, the declarations say what is possible, unless a row of the data shows otherwise.
    """
    read, constraints = context.space.linked(frozenset[int]().union(*map(context.judge.depends_on, terms)))
    is_declared = context.inferred.isdisjoint(context.space.features[index].name for index in read)
    if is_declared and not any(term.has(Trait.TRAINED) for term in terms):
        strays = (context.everything.strays(rows.points, term) for rows in context.rows.values() for term in terms)
        if not any(map(len, strays)):
            return EVERY_INPUT
    uses = _Uses([*terms, constraints])
    whole, stepped, ranged, narrowed = [], [], [], []
    for index in sorted(read):
        feature = context.space.features[index]
        grid, name = feature.domain, quote_name(feature.name)
        narrowed += _narrower_than_models(feature, context)
        if not isinstance(grid, Grid) or feature.name in context.listed or _is_flag(grid):
            continue
        inside, outside = uses.stands_for(index, grid)
        is_whole = grid.scaled[1:] == (1, 1)
        whole += [name] * (is_whole and not inside)
        if not (inside or is_whole):
            stepped.append(f"{name} in {described(only_steps(grid))}")
        elif not outside:
            ranged.append(f"{name} within {literal_text(grid.low)}..{literal_text(grid.high)}")
    if len(whole) > _NAMED:
        whole = [f"values of {len(whole)} features"]
    stepped = stepped if len(stepped) <= _NAMED else [f"{len(stepped)} features on their steps"]
    ranged = ranged if len(ranged) <= _NAMED else [f"{len(ranged)} features within their ranges"]
    narrowed = narrowed if len(narrowed) <= _NAMED else [f"only some values of {len(narrowed)} features"]
    limits = [f"whole-number {_listed(whole, ' and ')}"] * bool(whole) + stepped + ranged + narrowed
    return f"every input with {_listed(limits, ', and ')}" if limits else EVERY_INPUT


def _is_flag(domain: Domain) -> bool:
    return isinstance(domain, Grid) and not domain.real and domain.ends == (0, 1) and domain.step == 1


def _narrower_than_models(feature: Var, context: Context) -> list[str]:
    """The limits of a feature that lacks values which a model takes: by its declared list, or for another model."""
    domain, name, found = feature.domain, quote_name(feature.name), []
    known = [model for own, model in context.known if own == feature.name]
    values = domain.names if isinstance(domain, Categories) else context.listed.get(feature.name, ())
    own = {*(value if isinstance(value, str) else float(value) for value in values), *domain.special}
    takes_any_number = isinstance(domain, Grid) and not _is_flag(domain) and any(m.categories is None for m in known)
    lacks_some = any(model.knows_more or not (model.categories or own) <= own for model in known)
    if values and (takes_any_number or lacks_some):
        listed = "{" + ", ".join(map(literal_text, values)) + "}"
        found.append(f"{name} in {listed if len(values) <= 2 * _NAMED else f'its {len(values)} listed values'}")
    if context.evidence[feature.name].has_empty_cell and not domain.missing:
        found += [f"{name} not missing"] * any(not model.refuses_missing for model in known)
    return found


def _listed(items: list[str], last_joint: str) -> str:
    return last_joint.join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


class _Uses:
    """How terms read the features: through thresholds, by order against their own old values, or in other ways."""

    def __init__(self, terms: Sequence[Term]) -> None:
        self.cuts: dict[int, list[Floats]] = defaultdict(list)
        self.ordered: set[int] = set()
        self.otherwise: set[int] = set()
        for part in {part for term in terms for part in subterms(term)}:
            self._note(part)

    def stands_for(self, index: int, grid: Grid) -> tuple[bool, bool]:
        """Whether the possible values stand for all the numbers between them, and for all those beyond them."""
        if index in self.otherwise:
            return grid.real, False
        cuts = np.unique(np.concatenate([np.zeros(0), *self.cuts[index]]))
        cuts = cuts[np.abs(cuts) < _LARGEST]
        if not len(cuts):
            return (True, True) if index not in self.ordered else (grid.real, grid.real and grid.low < grid.high)
        if grid.real:
            return True, bool(float(grid.low) < cuts[0] and cuts[-1] < float(grid.high))
        nearest = grid.nearest(cuts)
        counts = np.diff(np.concatenate([[0], nearest + (grid.at(nearest) <= cuts), [grid.size]]))
        within = (float(grid.low) <= cuts[:-1]) & (cuts[1:] < float(grid.high))
        is_ordered = index in self.ordered
        return not is_ordered and bool(counts[1:-1][within].all()), bool(min(counts[0], counts[-1]) > is_ordered)

    def _note(self, part: Term) -> None:
        features = [inner for child in part.children if isinstance(inner := _without_old(child), Var)]
        match part:
            case Old() | Keep():
                pass
            case Predict(model=TreeEnsemble(trees=trees), inputs=inputs):
                for column, term in enumerate(inputs):
                    if isinstance(term, Var):
                        self.cuts[term.index].append(trees.threshold[(trees.column == column) & (trees.subset < 0)])
            case Changes() | Compare() if isinstance(part, Changes) or features[:1] * 2 == features:
                self.ordered.update(feature.index for feature in features)
            case Compare(relation, _, Const(Fraction() as bound)) if features:
                below, code = math.nextafter(float(bound), -math.inf), float(bound)
                sides = {"<": [below], ">=": [below], "=": [below, code]}.get(relation, [code])
                self.cuts[features[0].index].append(np.array(sides))
            case Arrow(antecedent):
                # A counterpart lands on the steps, so it depends on the range unless the antecedent assigns it.
                settings = map(build.assignment, build.conjuncts(antecedent))
                self.otherwise.update(() if all(settings) else antecedent.reads)
                self.otherwise.update(feature.index for feature in features if isinstance(part, Had))
            case Call():
                self.otherwise.update(*part.levels)
            case _:
                self.otherwise.update(feature.index for feature in features)


def _without_old(term: Term) -> Term:
    return _without_old(term.body) if isinstance(term, Old) else term
