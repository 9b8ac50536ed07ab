"""Seeded families of entailments: premises and a conclusion."""

from __future__ import annotations

from random import Random

from cfcheck.formula.domains import BOOL
from cfcheck.formula.terms import FALSE, And, Compare, Not, Or, Term, Var, Would

Problem = tuple[list[Term], Term]


def letters(count: int) -> list[Term]:
    return [Var(index, f"p{index}", BOOL) for index in range(count)]


def signed(random: Random, term: Term) -> Term:
    return term if random.random() < 0.5 else Not(term)


def sobel_chain(length: int, *, valid: bool) -> Problem:
    """Ever stronger antecedents with alternating consequents. A countermodel needs a sphere for each."""
    outcome, *causes = letters(length + 1)
    antecedents = [And(tuple(causes[: k + 1])) for k in range(length)]
    premises: list[Term] = [Would(a, Not(outcome) if k % 2 else outcome, "") for k, a in enumerate(antecedents)]
    return premises, Would(antecedents[-2], Not(causes[-1]), "") if valid else Would(antecedents[-1], FALSE, "")


def small_formula(random: Random, atoms: list[Term], most: int) -> Term:
    parts = tuple(signed(random, atom) for atom in random.sample(atoms, random.randint(1, most)))
    return parts[0] if len(parts) == 1 else random.choice([And, Or])(parts)


def conditional(random: Random, atoms: list[Term], most: int = 2) -> Term:
    return Would(small_formula(random, atoms, most), small_formula(random, atoms, most), "")


def knowledge_base(random: Random, size: int) -> Problem:
    """Defaults with exceptions over half as many letters, and a query near one of them."""
    atoms = letters(size // 2)

    def default() -> Would:
        *conditions, result = (signed(random, atom) for atom in random.sample(atoms, random.randint(2, 4)))
        return Would(And(tuple(conditions)), result, "")

    base = [default() for _ in range(size)]
    first, second = random.sample(base, 2)
    join = random.choice([And, Or])
    return [*base], Would(join((first.antecedent, second.antecedent)), Or((first.consequent, second.consequent)), "")


def flat_clauses(random: Random, conditionals: int, atoms: int, ratio: float, most: int = 2) -> Problem:
    """Random clauses of three conditionals each. They are hardest at the ratio where half have a model."""
    return _clauses(random, [conditional(random, letters(atoms), most) for _ in range(conditionals)], ratio)


def _clauses(random: Random, pool: list[Term], ratio: float) -> Problem:
    count = round(len(pool) * ratio)
    return [Or(tuple(signed(random, arrow) for arrow in random.sample(pool, 3))) for _ in range(count)], FALSE


def formula(random: Random, atoms: list[Term], depth: int, size: int) -> Term:
    """A random formula of `size` leaves, with arrows nested to at most `depth`."""
    if size == 1:
        return signed(random, random.choice(atoms))
    left = random.randint(1, size - 1)
    is_arrow = depth > 0 and random.random() < (0.6 if size <= 4 * depth else 0.1)
    first, second = (formula(random, atoms, depth - is_arrow, part) for part in (left, size - left))
    if is_arrow:
        return signed(random, Would(first, second, ""))
    return random.choices([And((first, second)), Or((first, second)), Compare("=", first, second)], [4, 4, 1])[0]


def nested_clauses(random: Random, conditionals: int, atoms: int, depth: int, ratio: float = 3) -> Problem:
    """Random clauses of three conditionals each, whose parts hold conditionals in turn."""

    def arrow(depth: int) -> Term:
        if depth == 1:
            return conditional(random, letters(atoms))
        parts = [signed(random, arrow(depth - 1)), small_formula(random, letters(atoms), 2)]
        random.shuffle(parts)
        return Would(parts[0], parts[1], "")

    pool = [arrow(depth) for _ in range(conditionals)]
    return _clauses(random, pool, ratio)
