"""The models of the logic `scm`, which are acyclic equations without noise, and truth in them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from cfcheck.closeness.scm.interventions import families
from cfcheck.closeness.scm.model import CausalModel
from cfcheck.formula import build
from cfcheck.formula.arrays import Mask
from cfcheck.formula.domains import encode, extras
from cfcheck.formula.points import Frame, Points
from cfcheck.formula.rewrite import simplify
from cfcheck.formula.terms import TRUE, Const, Term, Var, Would
from cfcheck.formula.valuation import Valuation
from cfcheck.model.space import Space
from cfcheck.runtime.errors import InputError, TooLarge

MOST_VALUES = 256
MOST_INTERVENTIONS = 4_096

# The code that each variable is set to, or None if it is left alone.
Intervention = tuple[float | None, ...]
# The code of each variable.
Solution = tuple[float, ...]


@dataclass(frozen=True)
class Mechanism:
    """A variable's code for some codes of its parents. For any others it is `default`."""

    parents: tuple[int, ...]
    table: Mapping[tuple[float, ...], float]
    default: float


class Signature:
    """The variables, the codes of the values of each, and what an antecedent does to them.

    `variables[i].index` is i. `listed` has the values of those whose domain is a list of numbers, by name.
    """

    def __init__(self, variables: Sequence[Var], listed: Mapping[str, Sequence[float]]) -> None:
        self.variables, self.listed = tuple(variables), listed
        self.values = [list(listed.get(variable.name) or _codes(variable)) for variable in variables]
        self.nothing: Intervention = (None,) * len(variables)
        lists = [
            build.disjunction(build.has_code(variable, code) for code in listed[variable.name])
            for variable in variables
            if variable.name in listed
        ]
        self._model = CausalModel("", Space(self.variables), [], [], lists)
        self._settings = cache(self._settings_for)

    def interventions(self, antecedent: Term, earlier: Intervention) -> list[Intervention]:
        """Those that the antecedent stands for in an SCM of a spec, each overriding an earlier one."""
        return [
            tuple(settings.get(index, code) for index, code in enumerate(earlier))
            for settings in self._settings(antecedent)
        ]

    def _settings_for(self, antecedent: Term) -> list[dict[int, float]]:
        found = []
        for family in families(antecedent, self._model, frozenset()):
            for member in family.members():
                fixed = {index: simplify(term) for index, term in member.fixed.items()}
                codes = {i: encode(term.value, term.sort) for i, term in fixed.items() if isinstance(term, Const)}
                if member.condition is not TRUE or len(codes) < len(fixed):
                    raise InputError("an antecedent divides by zero")
                found.append(codes)
                require_few(len(found))
        return found


@dataclass(frozen=True)
class Equations:
    """A causal model without noise. `mechanisms` are in causal order, by variable."""

    signature: Signature
    mechanisms: Mapping[int, Mechanism]

    def solution(self, intervention: Intervention) -> Solution:
        codes: dict[int, float] = {}
        for index, mechanism in self.mechanisms.items():
            natural = mechanism.table.get(tuple(codes[parent] for parent in mechanism.parents), mechanism.default)
            codes[index] = natural if (code := intervention[index]) is None else code
        return tuple(codes[index] for index in range(len(codes)))

    def satisfies(self, formula: Term, intervention: Intervention | None = None) -> bool:
        intervention = intervention or self.signature.nothing
        world = Frame(Points(np.array([self.solution(intervention)])))
        return bool(_UnderIntervention(self, intervention).truth(formula, world)[0])


class _UnderIntervention(Valuation):
    def __init__(self, model: Equations, intervention: Intervention) -> None:
        self._model, self._intervention = model, intervention

    def modal(self, term: Term, frame: Frame) -> Mask:
        assert isinstance(term, Would)
        interventions = self._model.signature.interventions(term.antecedent, self._intervention)
        return np.full(1, all(self._model.satisfies(term.consequent, each) for each in interventions))


def require_few(interventions: int) -> None:
    if interventions > MOST_INTERVENTIONS:
        raise TooLarge(f"the formula names more than {MOST_INTERVENTIONS:,} interventions")


def _codes(variable: Var) -> list[float]:
    domain = variable.domain
    if domain.real or len(extras(domain)):
        raise InputError(
            f"`{variable.name}` has real, special or missing values, which a variable of the logic `scm` cannot"
        )
    if domain.size > MOST_VALUES:
        raise TooLarge(f"`{variable.name}` has more than {MOST_VALUES} values")
    return list(domain.at(np.arange(domain.size)).tolist())
