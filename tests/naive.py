"""An evaluator that lists every world and reads like the definitions. It shares no code with cfcheck.

A formula is a tuple `(operator, operands…)`, and `text` writes it as a spec would.
"""

import itertools
import math
import operator
from dataclasses import dataclass, field
from fractions import Fraction


class Undefined(Exception):
    """The contract makes this query an error."""


@dataclass
class Model:
    domains: dict  # name -> list of steps
    extras: dict = field(default_factory=dict)  # name -> list of special values, and None for missing
    ordered: tuple = ()
    constraint: tuple = ("const", True)
    measure: tuple = ("const", Fraction(1))
    classifier: object = None  # world -> bool
    power: object = 1  # 0, 1, 2, inf, or a metric's formula
    weights: dict = field(default_factory=dict)
    scaled: bool = True
    first_only: bool = False

    def worlds(self, own=None, named=(), possible=False):
        """Every world in the declared order. A search from `own` may also keep its values, or take those `named`."""
        choices = []
        for name, values in self.domains.items():
            extras = self.extras.get(name, [])
            chosen = {*(v for v in values if v not in extras), *(extras if possible else ())}
            chosen |= {v for n, v in named if n == name and (v is None or v in extras)} | (
                {own[name]} if own else set()
            )
            choices.append(sorted(chosen, key=lambda v, name=name: self.position(name, v)))
        every = (dict(zip(self.domains, values, strict=True)) for values in itertools.product(*choices))
        return [world for world in every if holds(self, self.constraint, (world,))]

    def is_odd(self, name, value):
        return value is None or value in self.extras.get(name, ())

    def position(self, name, value):
        if value is None:
            return math.inf
        return value if isinstance(value, Fraction) else self.domains[name].index(value)

    def cost(self, before, after):
        if isinstance(self.power, tuple):
            return value(self, self.power, (after, before))
        gaps = [self.weights.get(name, 1) * self.gap(name, before[name], after[name]) for name in self.domains]
        return max(gaps) if self.power == math.inf else sum(gap**2 if self.power == 2 else gap for gap in gaps)

    def gap(self, name, old, new):
        values = self.domains[name]
        if old == new:
            return 0
        if (
            self.power == 0
            or self.is_odd(name, old)
            or self.is_odd(name, new)
            or not (name in self.ordered or isinstance(old, Fraction))
        ):
            return 1
        span = self.position(name, values[-1]) - self.position(name, values[0])
        return Fraction(abs(self.position(name, new) - self.position(name, old))) / (span if self.scaled else 1)

    def closest(self, antecedent, stack):
        here = stack[0]
        if holds(self, antecedent, (here, *stack)):
            return [here], 0
        found = [w for w in self.worlds(here, named(antecedent)) if holds(self, antecedent, (w, *stack))]
        least = min((self.cost(here, world) for world in found), default=math.inf)
        return [world for world in found if self.cost(here, world) == least], least

    def counterparts(self, antecedent, stack):
        found = self.closest(antecedent, stack)[0][: 1 if self.first_only else None]
        weights = [value(self, self.measure, (world,)) or 0 for world in found]
        weights = weights if sum(weights) else [1] * len(found)
        return [(world, Fraction(weight) / sum(weights)) for world, weight in zip(found, weights, strict=True)]


ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
FUNCTIONS = {
    "floor": math.floor,
    "ceil": math.ceil,
    "min": min,
    "max": max,
    "mod": operator.mod,
    "abs": abs,
    "round": lambda x: math.floor(x + Fraction(1, 2)),
}


def holds(model, formula, stack, **context):
    return value(model, formula, stack, **context) is True


def value(model, term, stack, group=None, draws=None, vacuous=None):
    """`stack` is the world and then its `old` worlds. `group` is a list of (stack, weight), or makes one."""
    kind, *parts = term
    here = stack[0]
    context = {"group": group, "draws": draws, "vacuous": vacuous}

    def read(part):
        return value(model, part, stack, **context)

    match kind:
        case "const":
            return parts[0]
        case "feature":
            return here[parts[0]]
        case "rank":
            return None if here[parts[0]] is None else Fraction(model.position(parts[0], here[parts[0]]))
        case "approved":
            return model.classifier(here)
        case "old":
            return value(model, parts[0], stack[1:])
        case "same" | "only":
            return all(here[name] == stack[1][name] for name in here if (name in parts) == (kind == "same"))
        case "changes":
            return sum(here[name] != stack[1][name] for name in here)
        case "not":
            return read(parts[0]) is not True
        case "and":
            return read(parts[0]) is True and read(parts[1]) is True
        case "or":
            return read(parts[0]) is True or read(parts[1]) is True
        case "->":
            return read(parts[0]) is not True or read(parts[1]) is True
        case "<->":
            return (read(parts[0]) is True) == (read(parts[1]) is True)
        case "if":
            return read(parts[1] if read(parts[0]) is True else parts[2])
        case "=" | "!=":
            return (read(parts[0]) == read(parts[1])) == (kind == "=")
        case "<" | "<=" | ">" | ">=":
            left, right = (ordinary(model, part, stack, **context) for part in parts)
            return None not in (left, right) and ORDERS[kind](left, right)
        case "□→" if draws:
            return draws.arrow(model, *parts, stack)
        case "□→" | "◇→":
            found = model.counterparts(parts[0], stack)
            if not found and vacuous is not None:
                vacuous.append(term)

            def moved():
                members = group() if callable(group) else group or [(stack, 1)]
                return [((w, *s), weight * p) for s, weight in members if weight for w, p in drawn(model, parts[0], s)]

            if not found and parts[1][0] == "<=" and parts[1][1][0] == "P":
                moved()
            truths = [holds(model, parts[1], (w, *stack), group=moved, vacuous=vacuous) for w, _ in found]
            return all(truths) if kind == "□→" else any(truths)
        case "whenever":
            fixed = set(here) - mentioned(model, parts[0])
            others = [
                w
                for w in model.worlds(here, named(parts[0]), possible=True)
                if all(w[name] == here[name] for name in fixed)
            ]
            truths = [holds(model, parts[1], (w, *stack)) for w in others if holds(model, parts[0], (w, *stack))]
            return all(truths)
        case "near":  # distance(goal) <= limit
            return model.closest(parts[0], stack)[1] <= parts[1] ** (2 if model.power == 2 else 1)
        case "ties":  # count(nearest(goal))
            return len(model.closest(parts[0], stack)[0])
        case "P" | "share" | "mean" | "median":
            members = group() if callable(group) else group or [(stack, 1)]
            return statistic(model, kind, *parts, [(s, weight) for s, weight in members if weight])
    operands = [read(part) for part in parts]
    if None in operands:
        return None
    if kind in ("/", "mod") and operands[1] == 0:
        raise Undefined
    return Fraction((ARITHMETIC | FUNCTIONS)[kind](*map(Fraction, operands)))


def ordinary(model, term, stack, **context):
    """A number, or None if a special value goes into it."""

    def is_special(term, stack):
        kind, *parts = term
        if kind in ARITHMETIC or kind in FUNCTIONS or kind == "old":
            return any(is_special(part, stack[kind == "old" :]) for part in parts)
        return kind == "feature" and stack[0][parts[0]] is not None and model.is_odd(parts[0], stack[0][parts[0]])

    return None if is_special(term, stack) else value(model, term, stack, **context)


def drawn(model, antecedent, stack):
    if not (found := model.counterparts(antecedent, stack)):
        raise Undefined
    return found


def statistic(model, kind, body, given, members):
    if kind == "P":
        whole = sum(weight * chance(model, given, stack) for stack, weight in members)
        part = sum(weight * chance(model, ("and", given, body), stack) for stack, weight in members)
    else:
        read = value if kind == "share" else ordinary
        counted = [(read(model, body, s), weight) for s, weight in members if holds(model, given, s)]
        counted = [(v is True, weight) for v, weight in counted] if kind == "share" else counted
        if any(v is None for v, _ in counted):
            return None
        whole, part = sum(weight for _, weight in counted), sum(v * weight for v, weight in counted)
    if not whole:
        raise Undefined
    if kind != "median":
        return Fraction(part) / whole
    low = min(v for v, _ in counted if 2 * sum(w for u, w in counted if u <= v) >= whole)
    high = max(v for v, _ in counted if 2 * sum(w for u, w in counted if u >= v) >= whole)
    return (low + high) / 2


class Undrawn(Exception):
    """A run reached a random draw that it has not made yet."""


class Draws:
    """One run: the random draws made so far, each nested in the one before."""

    def __init__(self, made):
        self.made, self.depth = made, 0

    def arrow(self, model, antecedent, consequent, stack):
        found = drawn(model, antecedent, stack)
        world, random = found[0][0], len(found) > 1
        if random:
            if self.depth == len(self.made):
                raise Undrawn(stack[0], found)
            origin, distribution, world = self.made[self.depth]
            if (origin, distribution) != (stack[0], found):
                raise Undefined
        self.depth += random
        truth = holds(model, consequent, (world, *stack), draws=self)
        self.depth -= random
        return truth


def chance(model, formula, stack, made=()):
    try:
        return int(holds(model, formula, stack, draws=Draws(made)))
    except Undrawn as needed:
        origin, found = needed.args
        return sum(p * chance(model, formula, stack, (*made, (origin, found, world))) for world, p in found)


def mentioned(model, term):
    kind, *parts = term
    if kind in ("feature", "rank", "same", "only"):
        return set(parts)
    if kind in ("changes", "approved"):
        return set(model.domains) if kind == "changes" else set(model.classifier.inputs)
    return set().union(*(mentioned(model, p) for p in parts if isinstance(p, tuple) and kind != "old"))


def named(term):
    """The (feature, literal) pairs that the formula compares."""
    kind, *parts = term
    if kind in ("=", "!=") and parts[1][0] == "const" and parts[0][0] == "feature":
        return {(parts[0][1], parts[1][1])}
    inside = kind not in ("old", "□→", "◇→", "whenever", "near", "ties")
    return set().union(*(named(part) for part in parts if isinstance(part, tuple) and inside))


def text(term):
    kind, *parts = term
    if kind == "const":
        constant = parts[0]
        if isinstance(constant, Fraction):
            return str(constant) if constant.denominator == 1 else f"({constant})"
        return "missing" if constant is None else str(constant).lower()
    written = [text(part) if isinstance(part, tuple) else str(part) for part in parts]
    match kind:
        case "feature":
            return written[0]
        case "approved":
            return kind
        case "not":
            return f"(not {written[0]})"
        case "if":
            return "(if {} then {} else {})".format(*written)
        case "near":
            return "(distance({}) <= {})".format(*written)
        case "ties":
            return f"count(nearest({written[0]}))"
        case "P" | "share" | "mean" | "median":
            return f"{kind}({written[0]}{'' if parts[1] == ('const', True) else ' | ' + written[1]})"
    if kind.isalpha() and kind not in ("and", "or"):
        return f"{kind}({', '.join(written)})"
    return f"({written[0]} {kind} {written[1]})"
