"""The baseline for entailment: a plain Z3 encoding with one ranked witness world per conditional.

A world has a witness for each conditional read there, which is a closest world of its antecedent and, if
the conditional is false, falsifies its consequent. Witnesses have witnesses in turn. The encoding is
written as SMT-LIB text, so that Z3 is not charged for its slow Python bindings.
"""

from __future__ import annotations

from itertools import count

import z3

from cfcheck.formula.rewrite import subterms
from cfcheck.formula.terms import TRUE, And, Compare, Const, Not, Or, Term, Var, Would
from cfcheck.prove.logics import Centring, Logic


def encode(premises: list[Term], conclusion: Term, logic: Logic) -> str:
    """A script that is satisfiable just when the entailment fails. It does not cover nested VCU."""
    declared: dict[str, str] = {}
    facts: list[str] = []
    worlds = count(1)
    numbers: dict[Term, int] = {}
    reflexive = logic.centring >= Centring.REFLEXIVE

    def constant(name: str, sort: str = "Bool") -> str:
        declared[name] = sort
        return name

    def read(term: Term, world: int) -> str:
        match term:
            case Var() | Would():
                return constant(f"t{numbers.setdefault(term, len(numbers))}_{world}")
            case Const():
                return "true" if term is TRUE else "false"
        symbol = {Not: "not", And: "and", Or: "or", Compare: "="}[type(term)]
        return f"({symbol} {' '.join(read(part, world) for part in term.children)})"

    def arrows_in(formula: Term) -> list[Would]:
        parts = subterms(formula, lambda term: isinstance(term, Would) and not reflexive)
        return [part for part in parts if isinstance(part, Would)]

    def rank(world: int, arrows: list[Would]) -> None:
        witnesses = [next(worlds) for _ in range(len(arrows) + (logic.centring == Centring.NORMAL))]
        places = [(v, constant(f"e{v}"), constant(f"r{v}", "Int")) for v in witnesses]
        itself = [(world, "true", "0")] if reflexive else []
        if logic.centring == Centring.NORMAL:
            facts.append(places[-1][1])
        if logic.centring >= Centring.WEAK:
            facts.extend(f"({'>=' if logic.centring == Centring.WEAK else '>'} {r} 0)" for _, _, r in places)
        for arrow, own in zip(arrows, places, strict=False):
            holds, a, b = read(arrow, world), arrow.antecedent, arrow.consequent
            witness, reached, least = own
            if reflexive:
                reached, least = constant(f"reached{witness}"), constant(f"least{witness}", "Int")
            closest = [(f"(and {there} {read(a, v)} (= {r} {least}))", v) for v, there, r in [own, *itself]]
            facts.append(f"(=> {reached} (or {' '.join(case for case, _ in closest)}))")
            facts.append(f"(or {holds} {' '.join(f'(and {case} (not {read(b, v)}))' for case, v in closest)})")
            for v, there, r in [*places, *itself]:
                agrees = f"({'=>' if logic.ties else '='} {holds} {read(b, v)})"
                behind = f"(and {reached} (<= {least} {r}) (or (< {least} {r}) {agrees}))"
                facts.append(f"(=> (and {there} {read(a, v)}) {behind})")
        inner = arrows_in(And(tuple(part for arrow in arrows for part in arrow.children)))
        for witness in witnesses if inner else ():
            rank(witness, inner)

    goal = And((*premises, Not(conclusion)))
    facts.append(read(goal, 0))
    rank(0, arrows_in(goal))
    lines = [f"(declare-const {name} {sort})" for name, sort in declared.items()]
    return "\n".join([*lines, *(f"(assert {fact})" for fact in facts)])


def is_valid(script: str, seconds: float) -> bool | None:
    """None when the time runs out."""
    solver = z3.Solver()
    solver.set(timeout=round(seconds * 1000))
    solver.from_string(script)
    answer = solver.check()
    return None if answer == z3.unknown else bool(answer == z3.unsat)
