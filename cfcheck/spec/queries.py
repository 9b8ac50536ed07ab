"""Queries: their resolved form, and running one to a verdict."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from cfcheck.closeness.protocol import NotFixed
from cfcheck.evaluate.analysis import Finding
from cfcheck.evaluate.judge import Record
from cfcheck.formula.estimates import TooClose
from cfcheck.formula.terms import Term
from cfcheck.model.groups import Population
from cfcheck.runtime import clock
from cfcheck.runtime.errors import Diagnostic, InputError, OutOfTime, Undecided
from cfcheck.runtime.trace import Trace, attempt
from cfcheck.search.engines import advice
from cfcheck.spec import answers, extent, groups, rows
from cfcheck.spec.context import Context
from cfcheck.spec.problems import each
from cfcheck.spec.resolver import Resolver
from cfcheck.spec.sequents import Sequent, sequent
from cfcheck.spec.verdict import Outcome, Status, Verdict
from cfcheck.syntax.tree import Node

DEFAULT_TIMEOUT = 60.0


@dataclass(frozen=True, eq=False)
class Query:
    """A question as it was written. Its names are resolved when it runs, so that its errors are its own.

    `body` is a list of terms, or with `logic` an entailment. `at` is a target, a group, or None for `all`.
    """

    context: Context
    node: Node
    verb: str
    body: Node
    label: str | None = None
    at: Node | Population | None = None
    each: bool = False
    using: Node | None = None
    logic: Node | None = None

    @classmethod
    def of(cls, node: Node, context: Context) -> Query:
        verb, label, *rest, body = node.children
        query = cls(context, node, verb.text, body, label.text if label else None)
        if node.kind == "logic_query":
            return replace(query, logic=rest[0])
        every, target, using = rest
        return replace(query, at=target or None, each=bool(every), using=using or None)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        parts = [self.body] if self.logic else self.body.children
        return tuple(part.one_line for part in parts)

    @cached_property
    def line(self) -> int:
        return self.node.place.line

    @cached_property
    def resolver(self) -> Resolver:
        if self.using is not None:
            self.context.lookup(self.using, "closeness")
        return self.context.resolver(None if self.using is None else self.using.text)

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        parts = self.body.children
        if self.verb == "show":
            return tuple(each(parts, self.resolver.term))
        if len(parts) > 1:
            raise parts[1].error(f"`{self.verb}` takes one formula", "join them with `and`, or use `show`")
        return (self.resolver.formula(parts[0]),)

    @cached_property
    def group(self) -> Population:
        if isinstance(self.at, Node):
            # `using` changes the counterparts and never the population.
            return groups.target(self.at, self.context.resolver())
        return self.at or self.context.all

    def mentions(self, text: str) -> bool:
        """Whether its label, or its formula if it has none, holds the text in any letter case."""
        return text.casefold() in (self.label or self.body.written).casefold()

    def entailment(self) -> Sequent:
        """The premises and the conclusion of a query `in` a logic."""
        return sequent(self)

    def run(
        self,
        timeout: float | None = DEFAULT_TIMEOUT,
        strict: bool = False,
        at: Population | None = None,
        engines: Collection[str] = (),
        precision: float | None = None,
    ) -> Verdict:
        """Never raises for bad input or a limit: those are statuses. `at` stands in for the query's own target.

        Given `engines`, no other search may bear on the verdict. Given a `precision`, bounds that near will do to show.
        """
        started, trace = clock.now(), Trace(engines)
        reason = hint = None
        errors: tuple[Diagnostic, ...] = ()
        status: Status
        try:
            with clock.TimeLimit(timeout), self.context.lock, trace:
                outcome = self._outcome(at, precision)
            status, reason = judged(self.verb, outcome, strict)
            hint = advice(trace, clock.now() - started, True) if outcome.undecided else None
        except InputError as error:
            outcome, status, errors = Outcome(), "error", error.at(self.node.place).diagnostics
        except Undecided as error:
            hint = None if self.logic else advice(trace, clock.now() - started, isinstance(error, OutOfTime))
            is_shown = isinstance(error.partial, Finding) and len(self.columns) == 1 and self.verb == "show"
            outcome, status, reason = Outcome(error.partial if is_shown else None), "unknown", error.reason
            if isinstance(error.partial, Outcome) and error.partial.interval is not None:
                outcome = error.partial
                if self.verb == "show" and not precision:
                    hint = "`--precision W` accepts an interval of width W"
            elif interval := getattr(error.partial, "interval", None):
                outcome = replace(outcome, interval=interval)
        except (MemoryError, RecursionError) as error:
            outcome, status = Outcome(), "unknown"
            reason = "memory ran out" if isinstance(error, MemoryError) else "the formula is too deeply nested"
        if caveats := tuple(self._caveats(status)):
            outcome = replace(outcome, notes=(*outcome.notes, *caveats))
        more = {"reason": reason, "advice": hint, "errors": errors, "efforts": tuple(trace.efforts.values())}
        return self.verdict(outcome, status, clock.now() - started, **more)

    def verdict(self, outcome: Outcome, status: Status, seconds: float, **more: object) -> Verdict:
        heading = {"file": self.node.source.name, "line": self.line, "verb": self.verb, "label": self.label}
        return Verdict(**vars(outcome), **heading, **more, columns=self.columns, status=status, seconds=seconds)  # type: ignore[arg-type]

    def _caveats(self, status: Status) -> Iterator[str]:
        """What the way in which a model was read means for a verdict."""
        for name, provenance in self.context.provenance.items():
            if provenance.fallback and status == "unknown":
                yield f"{provenance.fallback}, so `{name}` is only asked, world by world"
            if provenance.failed and status != "error":
                yield f"`{name}` was not held against its library: {provenance.unconfirmed}"

    def _outcome(self, at: Population | None, precision: float | None) -> Outcome:
        if self.logic is not None:
            from cfcheck.spec.entailment import decide

            return attempt("prover", lambda: decide(self))
        judge = self.context.judge
        if at is None:
            each(["group", "terms"], self.__getattribute__)  # Reports the errors of both.
        terms, group = self.terms, at or self.group
        answer = answers.show if self.verb == "show" else answers.check
        judge.exact = False
        while True:
            judge.record = Record(precision)
            try:
                outcome = answer(terms, group, self.each, self.context)
                outcome = extent.located(outcome, self.verb, terms, group, self.context)
                # A stretch of the query's own members is judged vacuous only if they all are.
                whole = group if self.at is None else self.group
                is_false = self.verb == "check" and not outcome.value
                return outcome if is_false else answers.with_unmet_conditions(outcome, terms, whole, self.context)
            except TooClose:
                if judge.exact:
                    raise Undecided("a comparison is too close to call") from None
                judge.exact = True
            except NotFixed:
                from cfcheck.spec import open_models

                if (decided := open_models.answer(self.verb, terms, group, self.each, self.context)) is None:
                    raise
                return decided


def judged(verb: str, outcome: Outcome, strict: bool) -> tuple[Status, str | None]:
    if verb != "show" and outcome.value != (verb == "check"):
        return "fail", None
    if outcome.undecided:
        return "unknown", rows.left_out(outcome.undecided, outcome.members or 0)
    if verb == "show" and (cut_off := answers.incomplete(outcome.value)):
        return "unknown", cut_off
    if strict and outcome.unintended is None:
        return "unknown", "it could not be decided whether this pass is vacuous"
    if strict and outcome.unintended:
        return "fail", "under --strict, an antecedent must have a counterpart at every member"
    return "pass", None
