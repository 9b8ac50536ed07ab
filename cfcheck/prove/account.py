"""Countermodels for people: as lines of text, as data for a picture, and as a spec that can be run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice

from cfcheck.evaluate.blame import TraceLine
from cfcheck.formula.arrays import mask, members
from cfcheck.formula.printer import literal_text, term_text, world_text
from cfcheck.formula.rewrite import subterms
from cfcheck.formula.terms import And, Chance, Not, Term, Would
from cfcheck.prove.logics import Logic
from cfcheck.prove.measures import MeasureModel
from cfcheck.prove.models import SphereModel, plain_ranking
from cfcheck.syntax.quoting import quote_name

# Past this many letters only the true ones are named, and past this many lines of one kind they are cut.
_LETTERS, _LINES = 6, 16


@dataclass(frozen=True)
class SphereSystem:
    """The worlds that each sphere adds, from the inside out, and those in none. A world is its name and its facts."""

    centre: str
    spheres: Sequence[Sequence[tuple[str, str]]]
    beyond: Sequence[tuple[str, str]]


class SphereAccount:
    def __init__(self, model: SphereModel, logic: Logic) -> None:
        self.model, self.logic = model, logic
        # One spec has one space of names, so the worlds and the closeness avoid the letters.
        for stem in ("w" + "_" * length for length in count()):
            self.names = [f"{stem}{world}" for world in range(len(model))]
            self._closeness = f"{stem[1:]}ranking"
            if model.letters.keys().isdisjoint([*self.names, self._closeness]):
                break
        # The worlds whose spheres are worth showing. The others have nothing but themselves at the centre.
        self._centres = [
            world
            for world, ranking in enumerate(model.rankings)
            if world == 0 or not (logic.absolute or ranking == plain_ranking(world, len(model), logic))
        ]

    def steps(self, formula: Term) -> tuple[TraceLine, ...]:
        worlds = (TraceLine(0, f"{name}: {self._facts(world, 'not ')}") for world, name in enumerate(self.names))
        shared = ", and the same for every world" * (self.logic.absolute and len(self.model) > 1)
        spheres = (TraceLine(0, f"spheres of {self._line(world)}{shared}") for world in self._centres)
        return (*cut(worlds), *cut(spheres), *cut(self._arrows(formula, 0, 0)))

    def systems(self) -> Iterator[SphereSystem]:
        worlds = [(name, self._facts(world, "¬")) for world, name in enumerate(self.names)]
        for centre in self._centres:
            ranking = self.model.rankings[centre]
            rest = mask(range(len(worlds))) - sum(ranking)
            *spheres, beyond = (tuple(worlds[world] for world in members(some)) for some in (*ranking, rest))
            yield SphereSystem(self.names[centre], tuple(spheres), beyond)

    def spec(self, formula: str) -> str:
        """A spec in which this text of a formula is refuted at the first world."""
        # A world needs a feature even when the formula has no letter.
        valuations = [self.model.valuation(world) or {"p": False} for world in range(len(self.model))]
        lines = [
            f"# A countermodel in {self.logic.name}.",
            f"feature {', '.join(map(quote_name, valuations[0]))} : bool",
            "",
        ]
        for world, valuation in enumerate(valuations):
            written = world_text(valuation)
            if world and len(valuation) > _LETTERS:
                changes = {name: value for name, value in valuation.items() if value != valuations[world - 1][name]}
                written = self.names[world - 1] + (f" with {world_text(changes)}" if changes else "")
            lines.append(f"world {self.names[world]} = {written}")
        lines += ["", f"closeness {self._closeness} = spheres {{"]
        lines += [f"  {self._line(world)}" for world in range(len(self.model))]
        return "\n".join([*lines, "}", "", f"refute at {self.names[0]}: {formula}", ""])

    def _facts(self, world: int, negation: str) -> str:
        return _facts(self.model.valuation(world), negation)

    def _set(self, worlds: int) -> str:
        names = [self.names[world] for world in members(worlds)]
        return names[0] if len(names) == 1 else "{" + ", ".join(names) + "}"

    def _line(self, world: int) -> str:
        return f"{self.names[world]}: {' < '.join(map(self._set, self.model.rankings[world] or [0]))}"

    def _arrows(self, formula: Term, world: int, depth: int) -> Iterator[TraceLine]:
        """Each outermost arrow at this world, and below it the arrows of its consequent where they decide it."""
        for part, arrow in outermost_arrows(formula):
            closest = self.model.closest(world, self.model.extension(arrow.antecedent))
            exceptions = closest & ~self.model.extension(arrow.consequent)
            truth = literal_text(bool(exceptions) != (part is arrow))
            verb = "worlds are" if closest.bit_count() > 1 else "world is"
            why = (
                f"the closest antecedent {verb} {self._set(closest)}" if closest else "no antecedent world is in reach"
            )
            yield TraceLine(depth, f"at {self.names[world]}, {term_text(part)} is {truth}: {why}")
            for other in members(exceptions)[:1] or members(closest):
                yield from self._arrows(arrow.consequent, other, depth + 1)


def measure_steps(model: MeasureModel, formula: Term) -> tuple[TraceLine, ...]:
    """All of the model, since no spec stands in for it, and the probabilities in the formula."""
    lines = [
        f"w{world}, of weight {weight}: {_facts(dict(valuation), 'not ')}"
        for world, (valuation, weight) in enumerate(zip(model.worlds, model.weights, strict=True))
    ]
    for antecedent, rule in model.rules.items():
        for world, draw in rule.items():
            moves = [f"w{other}" + f" with chance {chance}" * (len(draw) > 1) for other, chance in draw.items()]
            lines.append(f"if it were that {term_text(antecedent)}, w{world} would be {', or '.join(moves)}")
    chances = (part for part in subterms(formula) if isinstance(part, Chance))
    values = (TraceLine(0, f"{term_text(chance)} is {model.value(chance)}") for chance in chances)
    return (*(TraceLine(0, line) for line in lines), *cut(values))


def in_view(premises: Sequence[Term], conclusion: Term) -> Term:
    """What an account explains. The conclusion comes last, unless the premises' lines would cut it off."""
    lines = sum(isinstance(part, Would | Chance) for part in subterms(And(tuple(premises))))
    return And((*premises, conclusion) if lines < _LINES else (conclusion, *premises))


def outermost_arrows(formula: Term) -> Iterator[tuple[Term, Would]]:
    """Each would or might that is inside no other, with its `Would`."""
    for part in subterms(formula, lambda term: _arrow_of(term) is not None):
        if arrow := _arrow_of(part):
            yield part, arrow


def _arrow_of(term: Term) -> Would | None:
    match term:
        case Would() as arrow:
            return arrow
        case Not(Would(_, Not()) as arrow):
            return arrow
    return None


def _facts(valuation: dict[str, bool], negation: str) -> str:
    if len(valuation) <= _LETTERS:
        return (
            ", ".join(negation * (not value) + quote_name(name) for name, value in valuation.items()) or "(no letters)"
        )
    true = [quote_name(name) for name, value in valuation.items() if value]
    return f"only {', '.join(true)}" if true else "no letter is true"


def cut(steps: Iterator[TraceLine]) -> list[TraceLine]:
    shown = list(islice(steps, _LINES + 1))
    return shown if len(shown) <= _LINES else [*shown[:_LINES], TraceLine(0, "…")]
