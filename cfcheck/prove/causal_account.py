"""A countermodel of the logic `scm` for people: as lines of text, and as a spec that can be run."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import count

from cfcheck.evaluate.blame import TraceLine
from cfcheck.formula.domains import BOOL, Categories, decode
from cfcheck.formula.printer import literal_text, term_text, world_text
from cfcheck.formula.terms import Term, Var
from cfcheck.prove.account import cut, outermost_arrows
from cfcheck.prove.equations import Equations, Intervention, Mechanism
from cfcheck.syntax.quoting import quote_name


class CausalAccount:
    def __init__(self, model: Equations) -> None:
        self.model, self._variables = model, model.signature.variables
        # One spec has one space of names, so the world and the closeness avoid the variables.
        taken = {variable.name for variable in self._variables}
        self._world, self._closeness = (
            next(name for length in count() if (name := stem + "_" * length) not in taken)
            for stem in ("actual", "causes")
        )

    def steps(self, formula: Term) -> tuple[TraceLine, ...]:
        nothing = self.model.signature.nothing
        equations = (TraceLine(0, line) for line in self._equations())
        actual = TraceLine(0, f"so in fact: {self._facts(enumerate(self.model.solution(nothing)))}")
        return (*cut(equations), *[actual] * bool(self._variables), *cut(self._arrows(formula, nothing, 0)))

    def spec(self, formula: str) -> str:
        """A spec in which this text of a formula is refuted at the actual world."""
        solution = self.model.solution(self.model.signature.nothing)
        actual = {v.name: decode(code, v.sort) for v, code in zip(self._variables, solution, strict=True)}
        features = [f"feature {quote_name(variable.name)} : {self._domain(variable)}" for variable in self._variables]
        # A world needs a feature even when the formula has no variable.
        lines = ["# A countermodel in scm.", *(features or ["feature p : bool"]), ""]
        lines += [f"closeness {self._closeness} = scm {{", *(f"  {line}" for line in self._equations()), "}"]
        lines += ["", f"world {self._world} = {world_text(actual or {'p': False})}"]
        return "\n".join([*lines, "", f"refute at {self._world}: {formula}", ""])

    def _domain(self, variable: Var) -> str:
        domain = variable.domain
        if domain == BOOL:
            return "bool"
        if isinstance(domain, Categories) or variable.name in self.model.signature.listed:
            values = ", ".join(_value(variable, code) for code in self.model.signature.values[variable.index])
            return "ordered " * (isinstance(domain, Categories) and domain.ordered) + f"{{{values}}}"
        step = f" step {literal_text(domain.step)}" * (domain.step != 1)
        return f"{literal_text(domain.first)}..{literal_text(domain.high)}{step}"

    def _equations(self) -> Iterator[str]:
        for index, mechanism in self.model.mechanisms.items():
            yield f"{quote_name(self._variables[index].name)} := {self._function(self._variables[index], mechanism)}"

    def _function(self, variable: Var, mechanism: Mechanism) -> str:
        cases: dict[float, list[str]] = {}
        for row, code in sorted(mechanism.table.items()):
            cases.setdefault(code, []).append(self._facts(zip(mechanism.parents, row, strict=True), " and "))
        if variable.sort == BOOL and cases:
            return " or ".join(cases[1])
        branches = (f"if {' or '.join(rows)} then {_value(variable, code)} else " for code, rows in cases.items())
        return "".join(branches) + _value(variable, mechanism.default)

    def _facts(self, codes: Iterable[tuple[int, float]], joint: str = ", ") -> str:
        def fact(variable: Var, code: float) -> str:
            name = quote_name(variable.name)
            return "not " * (not code) + name if variable.sort == BOOL else f"{name} = {_value(variable, code)}"

        return joint.join(fact(self._variables[index], code) for index, code in codes)

    def _arrows(self, formula: Term, earlier: Intervention, depth: int) -> Iterator[TraceLine]:
        """Each outermost arrow with an intervention that decides it, and below it the arrows of its consequent."""
        model = self.model
        for part, arrow in outermost_arrows(formula):
            heading = f"{term_text(part)} is {literal_text(model.satisfies(part, earlier))}"
            interventions = model.signature.interventions(arrow.antecedent, earlier)
            if not interventions:
                yield TraceLine(depth, f"{heading}: no intervention makes the antecedent true")
                continue
            shown = min(interventions, key=lambda each: model.satisfies(arrow.consequent, each))
            solution = list(enumerate(model.solution(shown)))
            done = self._facts(pair for pair in solution if shown[pair[0]] is not None) or "nothing"
            result = self._facts(pair for pair in solution if shown[pair[0]] is None) or "nothing else"
            yield TraceLine(depth, f"{heading}: setting {done} gives {result}")
            yield from self._arrows(arrow.consequent, shown, depth + 1)


def _value(variable: Var, code: float) -> str:
    return literal_text(decode(code, variable.sort))
