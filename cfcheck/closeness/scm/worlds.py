"""The multi-world network: the actual world and its counterfactual ones, as one circuit over the noises.

A feature is solved only when it is read, and only if an intervention can reach it. Equal equations over
equal parents are one gate, so worlds share all that they can.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import partial

from cfcheck.closeness.scm.history import History
from cfcheck.closeness.scm.model import CausalModel, Equation
from cfcheck.formula import build
from cfcheck.formula.arrays import Floats
from cfcheck.formula.domains import Domain, Grid
from cfcheck.formula.lines import summands
from cfcheck.formula.printer import term_text, value_text, world_text
from cfcheck.formula.rewrite import fault, substitute
from cfcheck.formula.terms import TRUE, Compare, Const, If, Math, Not, Or, Term, Trait, Var, number
from cfcheck.formula.values import Values, division_by_zero
from cfcheck.runtime import clock
from cfcheck.runtime.errors import InputError
from cfcheck.weigh.circuit import Circuit, Input

# One setting of the noises: the variable that stands for each, added when it is first read.
Draw = dict[int, Var]


@dataclass(frozen=True, eq=False)
class Fault:
    """The query is an error where `condition` can hold. `error` is given the values of `shown` there."""

    condition: Term
    shown: tuple[Term, ...]
    error: Callable[..., InputError]


@dataclass(eq=False)
class World:
    """`values` has the features solved so far. `past` lists the worlds before it, the actual one first.

    The features in `forced` were set by the interventions so far. Only those in `moved` can differ from the
    actual world's. `reached` is the condition under which the world is read at all.
    """

    values: dict[int, Term]
    draw: Draw
    past: tuple[World, ...] = ()
    forced: frozenset[int] = frozenset()
    moved: set[int] = field(default_factory=set)
    reached: Term = TRUE
    # For an intervention that is itself unknown: a feature's value, given the result of its equation.
    overrides: Mapping[int, Callable[[Term], Term]] = field(default_factory=dict)


class Worlds:
    """Starts from the rows of a history, or with None from any world that the noises generate."""

    def __init__(self, model: CausalModel, history: History | None, strays: frozenset[int] = frozenset()) -> None:
        self.model, self.strays = model, strays
        self.inputs = dict(model.noises)
        self.gates: dict[int, tuple[Var, Term]] = {}
        self.given: dict[int, Values] = {}
        self.rows = 1 if history is None else len(history.stages[0])
        self.faults: list[Fault] = []
        self.clamps: list[tuple[Var, Term]] = []
        # The gates and factors that use a mechanism which only a table describes, each with a world that does so.
        self.uses: list[tuple[Term, Equation, World]] = []
        self._named: dict[tuple[Domain, Term], Var] = {}
        self._next = model.width + len(model.noises)
        self._observed = history is not None

        self.start = World(dict(enumerate(model.space.features)), dict(model.draw))
        if history is None:
            self.gates = dict(model.gates)
            if model.only_tables:
                self.uses = [(e.feature, e, self.start) for e in model.equations.values() if e.certain is not None]
            return
        self.given = dict(enumerate(history.stages[0].T))
        for forced, codes in zip(history.course[1:], history.stages[1:], strict=True):
            values = {f.index: self.column(f.name, f.domain, codes[:, f.index]) for f in model.space.features}
            self.start = World(dict(values), self.start.draw, (*self.start.past, self.start), forced)

    def variable(self, name: str, domain: Domain) -> Var:
        self._next += 1
        return Var(self._next - 1, name, domain)

    def column(self, name: str, domain: Domain, values: Values) -> Term:
        variable = self.variable(name, domain)
        self.given[variable.index] = values
        return variable

    def observe(self, feature: Var, codes: Floats) -> Term:
        """Give a generated feature its value at each row, which separates its causes from its effects.
        The result is the factor that its equation then has to meet."""
        equation = self.model.equations[feature.index]
        del self.gates[feature.index]
        self.given[feature.index] = codes
        return self._used(equation, self.start, equation.holds)

    def copy(self, values: Input) -> Var:
        """A new input like this one."""
        variable = self.variable(values.variable.name, values.variable.domain)
        self.inputs[variable.index] = Input(variable, values.positions, values.listed, values.each)
        return variable

    def gate(self, name: str, domain: Domain, term: Term) -> Term:
        if isinstance(term, Const) or (isinstance(term, Var) and term.domain == domain):
            return term
        if (domain, term) not in self._named:
            variable = self._named[domain, term] = self.variable(name, domain)
            self.gates[variable.index] = variable, term
        return self._named[domain, term]

    def circuit(self, factors: Iterable[Term], outputs: Iterable[Term] = ()) -> Circuit:
        """The circuit for these terms, with what the rows show of the noises that they depend on."""
        circuit = Circuit(self.inputs, self.gates, tuple(f for f in factors if f is not TRUE), self.given, self.rows)
        if not self._observed:
            return circuit
        noises = circuit.needed([*circuit.factors, *outputs]) & self.model.noises.keys()
        return circuit.where(*self.evidence(self.start, self.start.draw, sorted(noises)))

    def evidence(self, world: World, draw: Draw, noises: Iterable[int]) -> Iterator[Term]:
        """That the draw yields this world and those before it, as far as that bears on these noises."""
        for cluster in dict.fromkeys(self.model.cluster_of[n] for n in noises if n in self.model.cluster_of):
            for stage in (*world.past, world):
                values = self.solve(stage, [feature.index for feature in cluster.features])
                for equation in cluster.equations:
                    if (index := equation.feature.index) not in stage.forced:
                        holds = equation.holds
                        if stage.past or draw is not self.start.draw:
                            holds = Compare("=", values[index], self._result(equation, values, draw))
                        yield self._used(equation, stage, holds)

    def after(
        self,
        world: World,
        settings: Mapping[int, Term],
        reached: Term,
        draw: Draw | None = None,
        overrides: Mapping[int, Callable[[Term], Term]] | None = None,
    ) -> World:
        """The world that follows when features are set, with the faults that it may have."""
        model, features = self.model, self.model.space.features
        forced = {index: world.values[index] for index in world.forced}
        forced |= {index: self.gate(features[index].name, features[index].domain, t) for index, t in settings.items()}
        forced |= {index: override(forced[index]) for index, override in (overrides or {}).items() if index in forced}
        moved = model.descendants([*forced, *(overrides or ())])
        past = (*world.past, world)
        there = World(
            forced, world.draw if draw is None else draw, past, frozenset(forced), moved, reached, overrides or {}
        )
        if any(isinstance(value, Const) and value.value is None for value in forced.values()):
            self.strays |= moved
        # A fault counts even in a feature that nothing reads.
        self.solve(there, [index for index in moved if self._may_fail(index)])
        self._note_breaches(there, set() if overrides else moved)
        return there

    def check_start(self) -> None:
        """Note the faults of the worlds that the noises generate."""
        for index in sorted(self.model.risky):
            self._note_faults(self.model.equations[index], self.start, self.model.equations[index].term)
        self._note_breaches(self.start, set(self.model.equations))

    def _note_breaches(self, world: World, changed: set[int]) -> None:
        model = self.model
        for constraint in model.space.constraints:
            if constraint.reads & changed:
                read = [model.space.features[index] for index in sorted(constraint.reads)]
                values = self.solve(world, constraint.reads)
                broken = build.conjunction([world.reached, Not(substitute(constraint, values))])
                self.faults.append(Fault(broken, tuple(values[f.index] for f in read), _breach(constraint, read)))

    def solve(self, world: World, features: Iterable[int]) -> dict[int, Term]:
        """The world's values, once these features are among them."""
        model, values = self.model, world.values
        wanted, pending = set[int](), [index for index in features if index not in values]
        while pending:
            if (index := pending.pop()) not in wanted and index not in values:
                wanted.add(index)
                pending += model.parents.get(index, ()) if index in world.moved else ()
        if world.past and wanted:
            residuals = [i for i in wanted & world.moved if i in model.equations and model.equations[i].residual]
            copied = wanted - (world.moved & model.equations.keys())
            actual = self.solve(world.past[0], [*copied, *residuals, *(p for i in residuals for p in model.parents[i])])
            values |= {index: actual[index] for index in wanted - world.moved}
            wanted &= world.moved
        for index in sorted(wanted, key=lambda index: model.rank.get(index, -1)):
            clock.check()
            feature = model.space.features[index]
            result = self._solved(model.equations[index], world) if index in model.equations else actual[index]
            if index in world.overrides:
                result = self.gate(feature.name, feature.domain, world.overrides[index](result))
            values[index] = result
        return values

    def _solved(self, equation: Equation, world: World) -> Term:
        feature, values = equation.feature, world.values
        term = self._shifted(equation, world) if equation.residual else self._result(equation, values, world.draw)
        result = self._used(equation, world, self.gate(feature.name, feature.domain, term))
        if self._may_fail(feature.index):
            self._note_faults(equation, world, term)
        return result

    def _result(self, equation: Equation, values: Mapping[int, Term], draw: Draw) -> Term:
        for index in (noises := self.model.noises_of(equation)):
            if index not in draw:
                draw[index] = self.copy(self.model.noises[index])
        parents = {index: values[index] for index in self.model.parents[equation.feature.index]}
        return substitute(equation.term, parents | {index: draw[index] for index in noises})

    def _used(self, equation: Equation, world: World, use: Term) -> Term:
        if equation.certain is not None:
            self.uses.append((use, equation, world))
        return use

    def _shifted(self, equation: Equation, world: World) -> Term:
        """The actual value plus the change in what the residual is added to, rounded and clamped."""
        feature, now, before = equation.feature, world.values, world.past[0].values
        grid, own = feature.domain, before[feature.index]
        assert isinstance(grid, Grid)

        def kept(term: Term) -> Term:
            return build.conjunction(
                Compare("=", now[i], before[i]) for i in sorted(term.reads) if now[i] is not before[i]
            )

        # A summand whose features keep their values adds nothing, even if one of them is missing.
        changes = [
            If(kept(part), number(0), Math("-", (substitute(part, now), substitute(part, before))[::sign]))
            for part, sign in summands(equation.term)
            if kept(part) is not TRUE
        ]
        if not changes:
            return own
        steps = Math("*", (Math("+", (own, number(-grid.first), *changes)), number(1 / grid.step)))
        position, last = Math("round", (steps,)), number(grid.size - 1)
        outside = Or((Compare("<", position, number(0)), Compare(">", position, last)))
        clamped = build.conjunction([world.reached, Not(kept(equation.term)), outside])
        self.clamps.append((feature, clamped))
        inside = Math("min", (Math("max", (position, number(0))), last))
        return If(kept(equation.term), own, Math("+", (Math("*", (inside, number(grid.step))), number(grid.first))))

    def _may_fail(self, index: int) -> bool:
        equation = self.model.equations.get(index)
        if equation is None or index in self.model.risky:
            return equation is not None
        return bool(self.strays) and isinstance(equation.feature.domain, Grid) and not equation.residual

    def _note_faults(self, equation: Equation, world: World, term: Term) -> None:
        feature = equation.feature
        if term.has(Trait.PARTIAL):
            divides = build.conjunction([world.reached, fault(term)])
            self.faults.append(Fault(divides, (), partial(division_by_zero, equation.place)))
        if isinstance(feature.domain, Grid) and not equation.residual:
            fine = [build.on_steps(term, feature.domain)]
            if self.strays:
                fine += [Compare("=", term, other) for other in (feature, Const(None, feature.sort))]
            parents = [self.model.space.features[index] for index in self.model.parents[feature.index]]
            shown = (term, *(world.values[parent.index] for parent in parents))
            outside = build.conjunction([world.reached, Not(build.disjunction(fine))])
            self.faults.append(Fault(outside, shown, _outside(equation, feature.domain, parents)))


def _outside(equation: Equation, grid: Grid, parents: list[Var]) -> Callable[..., InputError]:
    def error(result: Fraction | None, *values: object) -> InputError:
        domain = f"{value_text(grid.first)}..{value_text(grid.high)}" + f" step {value_text(grid.step)}" * (
            grid.step != 1
        )
        at = f" at {world_text(dict(zip([p.name for p in parents], values, strict=True)))}" if parents else ""
        return InputError(
            f"the equation of `{equation.feature.name}` gives {value_text(result)}{at}, outside its domain {domain}",
            equation.place,
            "widen the domain, or use `round`, `min` and `max` in the equation",
        )

    return error


def _breach(constraint: Term, features: list[Var]) -> Callable[..., InputError]:
    def error(*values: object) -> InputError:
        world = world_text(dict(zip([feature.name for feature in features], values, strict=True)))
        return InputError(f"the equations lead to {world}, which breaks the constraint `{term_text(constraint)}`")

    return error
