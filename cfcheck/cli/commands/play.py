"""`cfcheck play`."""

from __future__ import annotations

import contextlib
import importlib
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

import cfcheck
from cfcheck.cli import asking, options, terminal
from cfcheck.runtime import clock
from cfcheck.runtime.errors import InputError
from cfcheck.syntax.quoting import printable

if TYPE_CHECKING:
    from cfcheck.explain.games.investigation import Investigation
    from cfcheck.explain.games.referee import Game
    from cfcheck.spec.queries import Query


@click.command("play")
@click.argument("file", type=click.Path())
@click.option("--at", required=True, metavar="TARGET", help="The world that you are, or the group to investigate.")
@click.option(
    "--rules", type=click.Choice(["restriction", "forcing", "challenge"]), default="forcing", show_default=True
)
@click.option("--explainer", type=click.Choice(["cooperative", "evasive"]), default="evasive", show_default=True)
@asking.decision
@asking.goal
@asking.explainee
@click.option("--investigate", metavar="FORMULA", help="Play the investigation game about the members that have this.")
@click.option("--by", multiple=True, metavar="FEATURE", help="What defines them.  [default: the formula's features]")
@asking.using
@options.timeout
@options.trust
def command(
    file: str,
    at: str,
    rules: str,
    explainer: str,
    decision: str | None,
    goal: str | None,
    explainee: str | None,
    investigate: str | None,
    by: tuple[str, ...],
    using: str | None,
    timeout: float,
    trust: bool,
) -> None:
    """Be the explainee in an explanation game. The exit code is 0 if you win, and otherwise 1."""
    from cfcheck.cli.playing import GameConsole

    path = options.spec_path(file)
    decision, explainee = asking.defaults(path, decision or ("true" if goal and not investigate else None), explainee)
    if investigate:
        term = asking.call("investigation", decision=decision, property=investigate, by=asking.as_set(by))
    elif explainee is None:
        raise InputError(f"{path} declares no explainee", hint='declare one, or give --explainee "{protected: {sex}}"')
    else:
        term = asking.call("explanation", decision=decision, goal=goal, explainee=explainee)
    with terminal.progress():
        spec = cfcheck.load(path, trust=trust)
        with clock.TimeLimit(timeout):
            game = _game(spec.query(term, at, using=using), rules, explainer)
    session = GameConsole(game, lambda text: spec.query(text).terms)
    if sys.stdin.isatty():
        with contextlib.suppress(ImportError):
            importlib.import_module("readline")  # Line editing, where the platform has it.

    _say(session.opening())
    while not session.over:
        try:
            line = input("> ")
        except EOFError:
            click.echo(line := "accept")
        else:
            _say([] if sys.stdin.isatty() else [line])
        try:
            with clock.TimeLimit(timeout):
                _say(session.answer("accept" if line.strip() in ("quit", "exit") else line))
        except InputError as error:
            _say(str(error).splitlines())
    raise SystemExit(0 if game.won else 1)


def _game(query: Query, rules: str, explainer: str) -> Game | Investigation:
    from cfcheck.evaluate.analysis import Site
    from cfcheck.evaluate.statistics import some_member
    from cfcheck.explain.fairness.explainee import Inquiry
    from cfcheck.explain.games.investigation import Investigation
    from cfcheck.explain.games.referee import Game
    from cfcheck.explain.geometry.surroundings import outcome_at
    from cfcheck.formula import build
    from cfcheck.formula.points import Frame
    from cfcheck.formula.terms import Call
    from cfcheck.model.groups import Listed

    (call,), group, judge = query.terms, query.group, query.context.judge
    assert isinstance(call, Call)
    given, site = dict(call.arguments), Site(judge, Frame(some_member(group, judge)), group, call.closeness)
    if call.of_group:
        return Investigation(site, given["decision"], given["property"], given["by"], rules, explainer)
    if not isinstance(group, Listed) or len(group.sample(None, judge)) > 1:
        raise InputError("this game is played at one world", hint="for a group, use --investigate")
    goal = given["goal"] or build.negation(outcome_at(site, given["decision"]))
    return Game(Inquiry(site, goal, given["explainee"]), rules, explainer)


def _say(lines: Iterable[str]) -> None:
    for line in lines:
        click.echo(printable(line))
