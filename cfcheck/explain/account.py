"""One decision in plain words: why it was guaranteed, what would change it, and whether a protected feature would."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from cfcheck.evaluate.analysis import Finding, Site
from cfcheck.explain import reasons, ways
from cfcheck.explain.fairness.explainee import Condition, Explainee
from cfcheck.explain.geometry.surroundings import outcome_at
from cfcheck.explain.obstacles import obstacles
from cfcheck.explain.reach import freeing
from cfcheck.explain.sets import mask
from cfcheck.explain.ways import Way
from cfcheck.formula import build
from cfcheck.formula.printer import changes_text, literal_text, term_text
from cfcheck.formula.rewrite import subterms
from cfcheck.formula.terms import TRUE, Predict, Rule, Term

RANKED = 4
COLUMNS = (
    "decision",
    *(f"reason_{rank + 1}" for rank in range(RANKED)),
    "further_reasons",
    "recourse",
    "distance",
    "blocked_by",
    "protected_alone",
)


class Protection(NamedTuple):
    """`alone` is the change to nothing but the factor that would reach the goal, if there is one."""

    factor: str
    alone: Way | None
    in_reason: bool


@dataclass(frozen=True)
class Account(Finding):
    """`reason` is in ranked order. With no `nearest`, the `obstacles` rule out all recourse.

    `shortest` are some of the ways that change the fewest features, and `others` counts the rest of those.
    """

    decision: str
    reason: reasons.Reason
    goal: str | None
    nearest: Way | None
    shortest: tuple[Way, ...]
    others: int
    obstacles: tuple[str, ...]
    protected: tuple[Protection, ...]

    def data(self) -> object:
        return {
            "decision": self.decision,
            "reason": self.reason,
            "ranked": self.reason.tests,
            "nearest": self.nearest,
            "ways": self.shortest,
            "blocked_by": None if self.nearest else self.obstacles,
            "protected": [protection._asdict() for protection in self.protected],
        }

    def lines(self) -> list[str]:
        sections = {
            "Why that was guaranteed": self._why(),
            "What would change it" if self.goal is None else f"What would give {self.goal}": self._recourse(),
            "Protected features": self._protection(),
        }
        parts = (["", title, *(f"  {line}" for line in lines)] for title, lines in sections.items())
        return [f"Decided: {self.decision}", *(line for part in parts for line in part)]

    def cells(self) -> tuple[object, ...]:
        """The values under `COLUMNS`."""
        tests, way = self.reason.tests, self.nearest
        recourse = changes_text(way.before, way.changes) if way else "none (proved)"
        alone = "; ".join(changes_text(found.before, found.changes) for _, found, _ in self.protected if found)
        return (
            self.decision,
            *(tests + [""] * RANKED)[:RANKED],
            " and ".join(tests[RANKED:]),
            *(recourse, way.distance if way else None, " and ".join(self.obstacles)),
            alone or ("none (proved)" if self.protected else ""),
        )

    def _why(self) -> Iterator[str]:
        if not self.reason.features:
            yield "Every case gets this decision."
            return
        yield "Every case with all of these gets this decision, whatever else is true of it:"
        for rank, (test, (name, value)) in enumerate(zip(self.reason.tests, self.reason.features.items(), strict=True)):
            interval = (self.reason.intervals or {}).get(name)
            own = f"  (here {literal_text(value)})" if interval and interval.low != interval.high else ""
            yield f"{rank + 1}. {test}{own}"

    def _recourse(self) -> Iterator[str]:
        if self.nearest is None:
            yield "Nothing. It is proved that no allowed change would."
            if self.obstacles:
                yield "It is blocked by:" if len(self.obstacles) == 1 else "It is blocked by these together:"
            yield from (f"- {obstacle}" for obstacle in self.obstacles)
            return
        covered = any(way.distance == self.nearest.distance for way in self.shortest)
        for way in [*([] if covered else [self.nearest]), *self.shortest]:
            rounded = f"{float(way.distance):.3g}"
            yield f"- {way.text(rounded if Fraction(rounded) == way.distance else f'about {rounded}')}"
        if self.others:
            yield f"- {self.others:,} more that change as few features, all further away or as far"

    def _protection(self) -> Iterator[str]:
        if self.nearest and not self.nearest.changes:
            yield "Not checked, since the goal holds already."
        elif not self.protected:
            yield "Not checked, since none was named as protected."
        for factor, way, in_reason in self.protected:
            if way:
                yield f"{factor} alone WOULD have been enough: {changes_text(way.before, way.changes)}"
            else:
                yield f"{factor} alone would not have been enough (proved)."
                if in_reason:
                    yield "  But it is part of the reason above, so it counts when other features change too."


def account(
    site: Site,
    decision: Term,
    wanted: Term | None = None,
    allowed: Term = TRUE,
    explainee: Explainee | None = None,
    listed: int = 4,
) -> Account:
    """Recourse must be `allowed` and within the explainee's distance. At most `listed` ways are spelled out."""
    explainee, names = explainee or Explainee(), site.judge.declarations.names
    outcome = outcome_at(site, decision)
    goal = build.negation(outcome)
    if wanted is not None:
        goal, allowed = _parted(wanted, allowed)
    preferred = mask(index for factor in explainee.protected for index in factor.reads)
    reason = reasons.ranked(site, outcome, preferred, widen=True)

    def protection(factor: Term) -> Protection:
        condition = Condition.protecting(site, factor)
        in_reason = any(site.space.features[index].name in reason.features for index in factor.reads)
        return Protection(condition.about, alone(site, goal, condition), in_reason)

    feasible, within = build.conjunction([allowed, goal]), explainee.within
    closest = site.finder(feasible).closest(site.origin, within=within)
    shortest, others = ways.shortest(site, feasible, within, listed) if closest and listed else ((), 0)
    return Account(
        term_text(outcome, {decision: names[decision]} if decision in names else None),
        reason,
        None if wanted is None else term_text(goal, names),
        Way.to(site, closest.replayed(), closest.cost) if closest else None,
        shortest,
        others,
        () if closest else obstacles(site, goal, allowed, within),
        () if site.holds(goal) else tuple(map(protection, dict.fromkeys(explainee.protected))),
    )


def alone(site: Site, goal: Term, protected: Condition) -> Way | None:
    """The closest world that reaches the goal by the protected change and no other."""
    finder = site.finder(build.conjunction([goal, protected.demand]))
    closest = finder.cheapest(site.origin, freeing(protected.features, len(site.row)), None)
    return None if closest is None else Way.to(site, closest.replayed(), closest.cost)


def _parted(wanted: Term, allowed: Term) -> tuple[Term, Term]:
    """In a goal such as `approved and only(income)`, the conjuncts that read no classifier are constraints too."""
    parts = build.conjuncts(wanted)
    aims = [part for part in parts if any(isinstance(inner, Rule | Predict) for inner in subterms(part))] or parts[:1]
    return build.conjunction(aims), build.conjunction([allowed, *(part for part in parts if part not in aims)])
