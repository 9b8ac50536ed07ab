"""The transcripts of games."""

from __future__ import annotations

from typing import NamedTuple

from cfcheck.explain.games.referee import Inspection, Reply, Transcript, Turn
from cfcheck.formula.printer import changes_text, world_text
from cfcheck.report.findings import counted
from cfcheck.report.findings.fairness import titled
from cfcheck.syntax.quoting import quote_name

_TURNS_SHOWN = 12
_REPLIES = {
    Reply.WAY: "it would do with {way}",
    Reply.CHOSEN_WAY: "of {named}, it would do with {way}",
    Reply.COMPLETION: "a completion: it would do with {way}",
    Reply.CORRECTION: "a correction: it would do with {way}",
    Reply.NO_WAY: "no change to {named} would do",
    Reply.NO_OTHER_WAY: "there is no other way",
    Reply.NO_TRANSFORMATION_LEFT: "every transformation has been played",
    Reply.NO_MEMBER_LEFT: "every member has been played",
    Reply.FAIR: "the explanation is fair and adequate",
    Reply.HIDDEN: "something is still hidden",
    Reply.DEPENDS: "the outcome turns on the defining features",
    Reply.CLEARED: "no member's outcome turns on those features (proved)",
    Reply.NOT_SHOWN: "nothing has been shown",
}


class Exchange(NamedTuple):
    """A turn in words."""

    move: str
    reply: str
    settles: list[str]

    def answer(self) -> list[str]:
        return [self.reply, *(f"settles {condition}" for condition in self.settles)]


def exchange(turn: Turn | Inspection) -> Exchange:
    names = ", ".join(map(quote_name, turn.features))
    if isinstance(turn, Turn):
        named = f"{{{names}}}" + (f" with {turn.demand}" if turn.demand else "")
        move = f"{turn.move} {named}" if turn.move in ("P-REQUEST", "CHALLENGE") else turn.move
        return Exchange(move, _REPLIES[turn.reply].format(way=turn.way, named=named), [*map(titled, turn.settles)])
    who = world_text(turn.member) if turn.row is None else f"row {turn.row}"
    move, where = (f"{turn.move} {who}", "there") if turn.move == "P-REQUEST" else (turn.move, f"at {who}")
    holds = f"`{turn.outcome}` holds {where}"
    if turn.counterpart is None:
        return Exchange(move, f"{holds}, whatever its {names}", [])
    return Exchange(
        move, f"{holds}, and fails after {changes_text(turn.member, turn.counterpart)}", ["the investigation"]
    )


def summary(found: Transcript) -> str:
    result = "unfinished after" if found.unfinished else "won in" if found.won else "lost after"
    return f"{result} {counted(len(found.turns), 'move')}, with {counted(found.calls, 'classifier call')}"


def transcript(found: Transcript) -> list[str]:
    told = [[said.move, *(f"  {line}" for line in said.answer())] for said in map(exchange, found.turns)]
    if len(told) > _TURNS_SHOWN + 1:
        half = _TURNS_SHOWN // 2
        told[half:-half] = [[f"… {len(told) - _TURNS_SHOWN:,} more moves, which JSON lists"]]
    return [summary(found), *(line for lines in told for line in lines)]


def transcript_json(found: Transcript) -> object:
    turns = [exchange(turn)._asdict() for turn in found.turns]
    return {
        "won": found.won,
        "moves": len(turns),
        "calls": found.calls,
        "turns": turns,
        "conditions": found.disclosures,
    }
