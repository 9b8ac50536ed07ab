"""A simulated explainee, who uses the strongest move that her game allows (Props. 6 and 7)."""

from __future__ import annotations

from cfcheck.evaluate.analysis import Goal, Site, analysis
from cfcheck.explain.fairness.explainee import ExplaineeRecord, Inquiry, Requirement
from cfcheck.explain.games.referee import Game, Transcript
from cfcheck.formula.arrays import singletons
from cfcheck.runtime import clock
from cfcheck.runtime.errors import OutOfTime


@analysis()
def game(
    site: Site, goal: Goal, explainee: ExplaineeRecord, rules: str = "forcing", explainer: str = "evasive"
) -> Transcript:
    """The transcript of an explanation game with a simulated explainee."""
    game = Game(Inquiry(site, goal, explainee), rules, explainer)
    try:
        for place, condition in enumerate(game.inquiry.conditions):
            if game.rules == "forcing":
                _search_locally(game, condition, 1 << place)
            while game.open >> place & 1:
                clock.check()
                game.challenge(game.inquiry.attended) if game.rules == "challenge" else game.another()
                clock.progress(f"move {len(game.turns):,}")
    except OutOfTime as error:
        raise OutOfTime(error.reason, game.transcript(error.reason)) from None
    return game.accept()


def _search_locally(game: Game, condition: Requirement, bit: int) -> None:
    """Ask about the condition's own features, then about all. After an unhelpful reply, rule out one of its changes."""
    pending, asked = [game.inquiry.everything, condition.features], set()
    while game.open & bit:
        features = pending.pop()
        if features not in asked and features & condition.features:
            asked.add(features)
            _, offer = game.request(features, condition.demand)
            pending += [features ^ feature for feature in singletons(offer.changed if offer else 0)]
