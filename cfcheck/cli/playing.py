"""A game played by typed commands."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from cfcheck.explain.games.investigation import Investigation
from cfcheck.explain.games.referee import Game, Inspection, Turn
from cfcheck.formula import build
from cfcheck.formula.arrays import mask
from cfcheck.formula.domains import BOOL
from cfcheck.formula.printer import value_text, world_text
from cfcheck.formula.terms import Term, Trait, Var
from cfcheck.report.findings.fairness import demanded, disclosure
from cfcheck.report.findings.games import exchange, summary
from cfcheck.runtime.errors import InputError, did_you_mean

_MORE = ("more", "", "N-REQUEST", "ask for any case that you have not been shown")
_ACCEPT = ("accept", "", "ACCEPT", "end the game, and see how you did")
_EXPLANATION = (
    _MORE,
    ("change", "FEATURES", "P-REQUEST", "ask whether changing only these would do, as in `change a, b = 2`"),
    ("challenge", "FEATURES", "CHALLENGE", "claim that your values of these should be enough"),
    _ACCEPT,
)
_INVESTIGATION = (_MORE, ("ask", "NUMBER", "P-REQUEST", "ask about one member of the group"), _ACCEPT)


@dataclass
class GameConsole:
    """`read` gives the terms of a comma-separated list. `over` is set once the player has accepted."""

    game: Game | Investigation
    read: Callable[[str], Sequence[Term]]
    over: bool = False

    def opening(self) -> Iterator[str]:
        game = self.game
        against = "an evasive" if game.evasive else "a cooperative"
        if isinstance(game, Game):
            site, within = game.inquiry.site, game.inquiry.explainee.within
            yield f"The {game.rules} game, against {against} explainer."
            yield f"You are {world_text(site.world)}."
            near = "" if within is None else f" within distance {value_text(within)}"
            yield f"Find out what would give {site.text(game.inquiry.goal)}{near}."
            yield "You win if, for each of these that is possible, you are shown a way:"
            yield from (
                f"  {c.name}: {'one through ' * c.is_of_bias}{demanded(c.name, c.about)}"
                for c in game.inquiry.conditions
            )
        else:
            numbers = game.rows or range(len(game.suspects))
            listed = ", ".join(map(str, numbers[:10])) + ", …" * (len(numbers) > 10)
            yield f"The investigation game under {game.rules} rules, against {against} explainer."
            yield f"Find a member whose outcome turns on what defines the group. The members are: {listed or 'none'}"
        yield from self._help()

    def answer(self, line: str) -> list[str]:
        word, _, rest = line.strip().partition(" ")
        known = [command[0] for command in self._commands]
        if word in ("", "help", "?"):
            return list(self._help())
        if word not in known:
            raise InputError(f"`{word}` is not a move", hint=did_you_mean(word, known) or "type `help`")
        if word == "accept":
            self.over, transcript = True, self.game.accept()
            verdict = f"You {summary(transcript)}: {exchange(transcript.turns[-1]).reply}."
            return [verdict, *map(disclosure, transcript.disclosures)]
        turn = self.game.another() if word == "more" else self._move(word, rest.strip())
        return exchange(turn).answer()

    @property
    def _commands(self) -> Sequence[tuple[str, str, str, str]]:
        return _EXPLANATION if isinstance(self.game, Game) else _INVESTIGATION

    def _help(self) -> Iterator[str]:
        yield "Your moves:"
        for word, argument, move, meaning in self._commands:
            if move == "ACCEPT" or self.game.allows(move):
                yield f"  {f'{word} {argument}':20}{meaning}"

    def _move(self, word: str, rest: str) -> Turn | Inspection:
        game = self.game
        game.require("CHALLENGE" if word == "challenge" else "P-REQUEST")
        if isinstance(game, Investigation):
            numbers = [str(number) for number in game.rows or range(len(game.suspects))]
            if rest not in numbers:
                raise InputError(f"`{rest}` is not the number of a member of the group")
            return game.request(numbers.index(rest))
        if not rest:
            raise InputError(f"`{word}` needs one or more features")
        terms = self.read(rest)
        demands = [term for term in terms if not isinstance(term, Var)]
        if any(term.sort != BOOL or term.has(Trait.MODAL | Trait.ROW) or word == "challenge" for term in demands):
            raise InputError("expected features" + ", or plain formulas about them" * (word == "change"))
        features = mask(index for term in terms for index in term.reads)
        if word == "challenge":
            return game.challenge(features)
        return game.request(features, build.conjunction(demands))[0]
