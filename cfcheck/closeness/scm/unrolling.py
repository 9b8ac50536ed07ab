"""Rewrites a formula with arrows into one without, over the multi-world network."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cfcheck.closeness.scm.history import History
from cfcheck.closeness.scm.interventions import Family, families
from cfcheck.closeness.scm.model import CausalModel
from cfcheck.closeness.scm.worlds import Draw, Fault, World, Worlds
from cfcheck.formula import build
from cfcheck.formula import values as ops
from cfcheck.formula.arrays import Floats
from cfcheck.formula.domains import BOOL, Categories
from cfcheck.formula.estimates import Estimates, TooClose
from cfcheck.formula.points import Frame, Points
from cfcheck.formula.printer import term_text
from cfcheck.formula.rewrite import fault, indicator, spelled_out, substitute
from cfcheck.formula.terms import (
    FALSE,
    TRUE,
    And,
    Arrow,
    Changes,
    Column,
    Compare,
    Const,
    If,
    Keep,
    Math,
    Member,
    Modal,
    Noise,
    Not,
    Old,
    Or,
    Predict,
    Term,
    Trait,
    Would,
    number,
)
from cfcheck.formula.valuation import Valuation
from cfcheck.formula.values import Values, division_by_zero
from cfcheck.runtime import tuning
from cfcheck.runtime.errors import Declined, InputError
from cfcheck.weigh.setting import occurs
from cfcheck.weigh.tables import ANY_NUMBER


class Unsupported(Declined):
    """The formula has a part that only the evaluator can read, at worlds that would have to be listed."""

    def __init__(self, term: Term) -> None:
        super().__init__(f"`{term_text(term)}` needs a list of the SCM's worlds, and there are too many")


@dataclass(frozen=True, eq=False)
class _Asked:
    """Membership of a group as a function of all the features, which a circuit can call like a model."""

    membership: Term
    judge: Valuation

    def predict(self, inputs: Floats) -> Floats:
        return self.judge.truth(self.membership, Frame(Points(inputs))).astype(np.float64)

    def scores(self, inputs: Floats) -> Floats:
        return np.eye(2)[self.predict(inputs).astype(np.intp)]


def not_one_intervention(antecedent: Term) -> InputError:
    return InputError(
        f"a probability needs exactly one intervention, and `{term_text(antecedent)}` stands for none or several",
        hint="set each feature to one value, as in `x = 3`",
    )


class Unrolling(Worlds):
    """`frame` holds the history's rows, at which `judge` reads what is not the SCM's to read."""

    def __init__(
        self,
        model: CausalModel,
        history: History | None = None,
        frame: Frame | None = None,
        judge: Valuation | None = None,
        strays: frozenset[int] = frozenset(),
    ) -> None:
        super().__init__(model, history, strays)
        self._frame, self._judge = frame, judge
        # Whether every condition from `sometimes` is also sufficient, and where an inner arrow has no intervention.
        self.exact = True
        self.vacuous: list[Term] = []
        # The conditions of the outermost arrows' interventions.
        self.applicable: list[Term] = []
        # For each intervention, that it sets what is so already.
        self.idle: list[Term] = []
        # All that was read, even if it then dropped out of a condition, and whether a part could not be.
        self.consulted: list[Term] = []
        self.opaque = False
        self._drawing = False
        self._draws: dict[tuple[Term, World, Term], Term] = {}

    def drawn(self, term: Term, guard: Term = TRUE) -> Term:
        """The term as inside `P`: each arrow has one intervention, and all share the draw of the noise."""
        self._drawing = True
        return self.read(term, self.start, guard)

    def read(self, term: Term, world: World, guard: Term = TRUE) -> Term:
        """The term's value at a world, which is read only where the guard holds."""
        self.consulted.append(read := self._read(term, world, guard))
        if read.has(Trait.PARTIAL):
            self.faults.append(Fault(build.conjunction([guard, fault(read)]), (), division_by_zero))
        return read

    def sometimes(self, formula: Term, value: bool, world: World, guard: Term = TRUE, own_draw: bool = True) -> Term:
        """A condition that some setting of the inputs meets wherever the formula has this truth value.

        With `own_draw`, no other arrow relies on the world's draw, so that it can stand for any that fits.
        """
        if not formula.has(Trait.ARROW):
            return self._plain(formula, value, world, guard)
        formula, value = build.by_cases(formula, value)
        match formula:
            case And(terms) | Or(terms):
                all_needed, parts = isinstance(formula, And), []
                for part in terms:
                    parts.append(self.sometimes(part, value, world, guard, own_draw))
                    if part.has(Trait.ARROW):
                        own_draw &= not all_needed
                    elif not part.has(Trait.MODAL):
                        guard = build.conjunction([guard, parts[-1] if all_needed else build.negation(parts[-1])])
                return build.conjunction(parts) if all_needed else build.disjunction(parts)
            case Would(closeness=self.model.name):
                return self._arrow(formula, value, world, guard, own_draw)
        return self._plain(formula, value, world, guard)

    def families(self, antecedent: Term, spelled_up_to: int = 0) -> list[Family]:
        found = families(antecedent, self.model, self.strays)
        return [one for f in found for one in (f.members() if f.free and f.size <= spelled_up_to else [f])]

    def step(self, family: Family, world: World, guard: Term, draw: Draw | None = None) -> tuple[Term, World]:
        """The condition under which the family applies, and the world that it leads to."""
        chosen: dict[int, Term] = {values.variable.index: self.copy(values) for values in family.free}
        proposal = World(chosen, world.draw, (*world.past, world))
        condition = self.read(family.condition, proposal, guard)
        settings = chosen | {index: self.read(term, proposal, guard) for index, term in family.fixed.items()}
        if self.model.only_tables:
            kept = (Compare("=", value, self.model.space.features[index]) for index, value in settings.items())
            self.idle.append(build.implication(condition, build.conjunction(kept)))
        return condition, self.after(world, settings, build.conjunction([guard, condition]), draw)

    def _plain(self, formula: Term, value: bool, world: World, guard: Term) -> Term:
        try:
            read = self.read(formula, world, guard)
        except Unsupported:
            self.exact, self.opaque = False, True
            return TRUE
        return read if value else build.negation(read)

    def _arrow(self, arrow: Would, value: bool, world: World, guard: Term, own_draw: bool) -> Term:
        """An arrow is false if some draw and intervention falsify it. If it is true, so is it for this draw."""
        found = self.families(arrow.antecedent, tuning.SCM_INTERVENTIONS)
        if value and (self.model.noises or any(family.free for family in found)):
            self.exact = False
        draw: Draw | None = None if own_draw or value else {}
        conditions, cases = [], []
        for family in found:
            condition, there = self.step(family, world, guard, draw)
            outcome = self.sometimes(arrow.consequent, value, there, there.reached, not value)
            self.applicable += [condition] if world is self.start else []
            conditions.append(FALSE if family.free else condition)
            cases.append(build.implication(condition, outcome) if value else build.conjunction([condition, outcome]))
        if world is not self.start:
            self.vacuous.append(build.conjunction([guard, build.negation(build.disjunction(conditions))]))
        if value:
            return build.conjunction(cases)
        return build.conjunction([build.disjunction(cases), *(self.evidence(world, draw, list(draw)) if draw else ())])

    def _read(self, term: Term, world: World, guard: Term) -> Term:
        if not term.has(Trait.MODAL | Trait.ROW) and len(term.levels) == 1:
            return substitute(term, self.solve(world, term.reads))
        match term:
            case Old(body) if world is not self.start:
                return (self._outside if body.has(Trait.MODAL) else self._read)(body, world.past[-1], guard)
            case Keep() | Changes():
                return self._read(spelled_out(term), world, guard)
            case And(terms) | Or(terms):
                parts = []
                for part in terms:
                    parts.append(read := self._read(part, world, guard))
                    guard = build.conjunction([guard, read if isinstance(term, And) else build.negation(read)])
                return build.conjunction(parts) if isinstance(term, And) else build.disjunction(parts)
            case If(condition, then, otherwise):
                test = self._read(condition, world, guard)
                guards = (build.conjunction([guard, side]) for side in (test, build.negation(test)))
                return If(test, *(self._read(t, world, g) for t, g in zip((then, otherwise), guards, strict=True)))
            case Arrow(closeness=self.model.name) if self._drawing:
                if (term, world, guard) not in self._draws:
                    self._draws[term, world, guard] = self._draw(term, world, guard)
                return self._draws[term, world, guard]
            case Noise(index, closeness=self.model.name) if self._drawing:
                return world.draw[index]
            case Member(_, features) if (
                self._drawing and self._judge and self.model.space.size() <= tuning.SCM_INTERVENTIONS_DRAWN
            ):
                values = self.solve(world, term.reads)
                return Predict("", _Asked(term, self._judge), tuple(values[f.index] for f in features), BOOL)
            case Modal() | Column() | Old():
                return self._outside(term, world, guard)
        return term.map(lambda child: self._read(child, world, guard))

    def _draw(self, arrow: Arrow, world: World, guard: Term) -> Term:
        found = self.families(arrow.antecedent, tuning.SCM_INTERVENTIONS_DRAWN)
        if any(family.free for family in found):
            raise Unsupported(arrow.antecedent)
        steps = [self.step(family, world, guard) for family in found]
        if [condition for condition, _ in steps] != [TRUE]:
            count = Math("+", (number(0), number(0), *(indicator(condition) for condition, _ in steps)))
            wrong = build.conjunction([guard, Not(Compare("=", count, number(1)))])
            self.faults.insert(0, Fault(wrong, (), lambda: not_one_intervention(arrow.antecedent)))
        outcomes = [(condition, self._read(arrow.consequent, there, there.reached)) for condition, there in steps]
        if arrow.consequent.sort == BOOL:
            return build.disjunction(map(build.conjunction, outcomes))
        value: Term = Const(None, arrow.consequent.sort)
        for condition, outcome in outcomes:
            value = build.choice(condition, outcome, value)
        return value

    def _outside(self, term: Term, world: World, guard: Term) -> Term:
        """A part that the evaluator reads at the rows themselves, where the guard lets it be read."""
        if world is not self.start or self._frame is None or self._judge is None:
            raise Unsupported(term)
        needed = np.ones(self.rows, dtype=np.bool_)
        if term.has(Trait.PARTIAL) and guard is not TRUE:
            needed = occurs(self.circuit([guard]))
        values: Values = np.full(self.rows - int(needed.sum()), np.nan)
        if needed.any():
            found = self._judge.values(term, self._frame if needed.all() else self._frame.take(np.flatnonzero(needed)))
            if isinstance(found, Estimates):
                raise TooClose
            values = found if needed.all() else ops.interleave(needed, found, values)
        return self.column("", term.sort if isinstance(term.sort, Categories) else ANY_NUMBER, values)
