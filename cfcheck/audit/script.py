"""The text of the spec that an audit runs. Every finding comes from one of its queries."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from cfcheck.audit.groups import Group, Protected
from cfcheck.audit.subject import Names, Subject
from cfcheck.runtime import tuning
from cfcheck.spec.backends.norms import POWERS
from cfcheck.syntax.quoting import quote_name, quote_string

# A query's topic, and the protected columns, the group or the number of the spec's own check that it is about.
Key = tuple[str, tuple[str, ...] | Group | int | None]

_REGIONS = 3

FAVOURED, WRONGLY_REFUSED, WRONGLY_FAVOURED = "the favourable share", "wrong refusals", "wrong favours"


@dataclass(frozen=True)
class Entry:
    """A query. One with a `share` of the time limit is an extra: what it does not finish is left out of the spec.

    An extra that `needs` others is run only if one of them found a case. In `text`, a table's target ends at `split`.
    """

    key: Key
    section: str
    text: str
    share: float | None = None
    needs: tuple[Key, ...] = ()
    split: int = 0

    def narrowed(self, condition: str) -> Entry:
        return replace(self, text=f"{self.text[: self.split]} where {condition}{self.text[self.split :]}")


@dataclass(frozen=True)
class AuditSpec:
    declarations: str
    entries: tuple[Entry, ...]

    @property
    def text(self) -> str:
        return "".join([self.declarations, *(lead + entry.text + "\n" for lead, entry in self._led())])

    @property
    def lines(self) -> Iterator[int]:
        """The line on which each query begins."""
        line = self.declarations.count("\n") + 1
        for lead, entry in self._led():
            yield (line := line + lead.count("\n"))
            line += entry.text.count("\n") + 1

    def _led(self) -> Iterator[tuple[str, Entry]]:
        section = ""
        for entry in self.entries:
            yield f"\n# {entry.section}\n" * (entry.section != section), entry
            section = entry.section


def listed(names: Sequence[str]) -> str:
    return ", ".join(map(quote_name, names))


class Writer:
    """`read` has the features that the decision reads."""

    def __init__(self, subject: Subject, protected: Sequence[Protected], limits: str, read: Sequence[str]) -> None:
        self.subject, self.protected, self.read = subject, protected, read
        self._read_protected = tuple(column.name for column in protected if column.read)
        self.names, self.rows = Names(subject.context), quote_name(subject.group)
        self.good, self.feasible, self.refused, self.nearby = map(
            self.names.free, ("favourable", "feasible", "refused", "nearby")
        )
        self.entries: list[Entry] = []
        self.section = "How often is the decision favourable?"
        self.declarations = [
            subject.text,
            f"define {self.good} = {subject.favourable}",
            f"define {self.feasible} = {limits}",
            f"group {self.refused} = {self.rows} where not {self.good}",
        ]
        if subject.is_spec and not subject.context.of_kind("closeness"):
            remark = "# The first closeness is the default, which must stay as the spec has it."
            self.declarations += [remark, f"closeness {self.names.free('by_default')} = l1()"]
        self.declarations.append(f"closeness {self.nearby} = l1(scale: percentile)")
        self._show(("rate", None), "the share of favourable decisions", self.rows, f"share({self.good})")

    def script(self, opening: str) -> AuditSpec:
        return AuditSpec("\n".join([opening, *self.declarations, ""]), tuple(self.entries))

    def direct(self, score: str | None) -> None:
        self.section = "Can a protected column alone change a decision? A failure here fails the audit."
        good, rows, read = self.good, self.rows, self._read_protected
        for names in [*((column.name,) for column in self.protected), *([read] if len(read) > 1 else [])]:
            loses, gains = (f"{now} -> whenever({_changed(names)}, {now})" for now in (good, f"not {good}"))
            alone = f"{' or '.join(names)} alone"
            self._add(("gain", names), "check", f"{alone} undoes no row's refusal", rows, gains)
            self._add(("lose", names), "check", f"{alone} gets no row refused", rows, loses)
            # Among all inputs a gain is a loss read backwards, so one check covers both.
            self._add(("anywhere", names), "check", f"{alone} changes no decision at all", "all", loses)
        self.section = "By how much, and for whom?"
        for name in read:
            change, about = _changed([name]), (name,)
            if score:
                gap = f"greatest(abs({score} - old({score})), whenever: {change})"
                most = f"the most that {name} moves"
                self._show(("row gap", about), f"{most} a row's score", rows, gap, tuning.AUDIT_MAIN_SHARE)
                self._show(("gap", about), f"{most} any score", "all", gap, tuning.AUDIT_DETAIL_SHARE)
            turns = f"not whenever({change}, {good} <-> old({good}))"
            cases: list[Key] = [("gain", about), ("lose", about)]
            self._tendency(("tendency", about), f"where {name} tends to decide", turns, *cases)
            self._regions(("decides", about), f"where {name} decides", turns, *cases)

    def comparisons(self, column: Protected) -> None:
        self.section = "Groups beside their reference: with the column changed, and matched with the reference's rows."
        rows, reference = self.rows, column.reference
        typical = quote_name(self.names.free(f"typical_by_{column.name}"))
        population = rows
        if column.banded and len(column.groups) > 2:
            # Empty cells lie in neither band, and would otherwise be moved together with each.
            population = quote_name(self.names.free(f"with_{column.name}"))
            bands = f"{reference.formula} or {column.groups[1].formula}"
            self.declarations.append(f"group {population} = {rows} where {bands}")
        self.declarations.append(f"closeness {typical} = transport({population}, cost: l1(scale: percentile))")
        others = [name for name in self.read if name not in self._read_protected]
        for group in column.compared:
            gap = f"disparity({self.good}, {group.formula}, {reference.formula})"
            for topic, closeness in (("flipped", self.nearby), ("matched", typical)):
                label = f"{group.label}, {topic} to {reference.label}"
                self._show((topic, group), label, f"{rows} using {closeness}", gap)
            if others:
                found = f"proxies({group.formula}, by: {{{listed(others)}}}, limit: 3)"
                self._show(("proxies", group), f"proxies for {group.label}", rows, found)

    def rate(self, topic: str, group: Group, among: str | None, favoured: bool) -> None:
        """The share with one of the two decisions, in a group or in a part of it."""
        self.section = "Rates by group."
        target = f"{self.rows} where {group.formula}" + f" and {among}" * bool(among)
        self._show((topic, group), f"{topic} for {group.label}", target, f"share({'not ' * (not favoured)}{self.good})")

    def refusals(self, *, advise: bool, large: bool) -> None:
        """For a `large` model, the least change and a full reason are extras, and advice has one option."""
        self.section = "Each refusal: whether a change can undo it, what counts against it, and what guarantees it."
        good, read, exact = self.good, self._read_protected, tuning.AUDIT_DETAIL_SHARE if large else None
        has_way = f"{good} and {self.feasible} ◇→ true"
        self._table(("way", None), "who has a way", has_way)
        self._table(("recourse", None), "recourse", f"cheapest({good} and {self.feasible})", exact)
        for name in read:
            alone = f"cheapest({good} and only({quote_name(name)}))"
            self._table(("hidden", (name,)), f"refusals that {name} alone would undo", alone)
        last, protected = (f", {option}: {{{listed(read)}}}" * bool(read) for option in ("last", "protected"))
        self._table(("reasons", None), "reasons", f"grounds(not {good}{last})", exact)
        self._table(("factors", None), "factors", f"factors({good}{protected})", tuning.AUDIT_MAIN_SHARE)
        if advise:
            advice = f"advice({good}, allowed: {self.feasible}{', options: 1' * large})"
            self._table(("advice", None), "advice", advice, tuning.AUDIT_MAIN_SHARE, self._own_norm or self.nearby)
            self.entries[-1] = replace(self.entries[-1], needs=(("way", None),))
        self._regions(("stuck", None), "where there is no way", f"not ({has_way})", ("way", None))

    def against(self, formula: str) -> None:
        self.section = "Who gains and who loses with the other model?"
        good, other, key = self.good, self.names.free("favoured_by_other"), ("differ", None)
        self.declarations.append(f"define {other} = {formula}")
        differ = f"not ({good} <-> {other})"
        self._show(key, "the other's decision, where it differs", f"each {self.rows} where {differ}", other)
        self._regions(("gains", None), "where only the other is favourable", f"{other} and not {good}", key)
        self._regions(("losses", None), "where only the other refuses", f"{good} and not {other}", key)
        self._tendency(("tendency", None), "where the two tend to differ", differ, key)

    def checks(self) -> None:
        self.section = "The spec's own checks. A failure here fails the audit."
        self.entries += (Entry(("own", n), self.section, node.written) for n, node in enumerate(self.subject.checks))

    @property
    def _own_norm(self) -> str | None:
        """The spec's default closeness if that is a norm, whose weights say what is hard to change."""
        context = self.subject.context
        node = context.nodes.get(context.default_closeness)
        return quote_name(context.default_closeness) if node and node.children[1].callee in POWERS else None

    def _add(self, key: Key, verb: str, label: str, target: str, body: str) -> None:
        self.entries.append(Entry(key, self.section, f"{verb} {quote_string(label)} at {target}:\n  {body}"))

    def _show(self, key: Key, label: str, target: str, body: str, share: float | None = None, *needs: Key) -> None:
        self._add(key, "show", label, target, body)
        self.entries[-1] = replace(self.entries[-1], share=share, needs=needs)

    def _table(self, key: Key, label: str, body: str, share: float | None = None, using: str | None = None) -> None:
        head = f"show {quote_string(label)} at each {self.refused}"
        text = f"{head} using {using or self.nearby}:\n  {body}"
        self.entries.append(Entry(key, self.section, text, share, split=len(head)))

    def _regions(self, key: Key, label: str, formula: str, *needs: Key) -> None:
        body = f"regions({formula}, limit: {_REGIONS})"
        self._show(key, label, f"{self.rows} using {self.nearby}", body, tuning.AUDIT_DETAIL_SHARE, *needs)

    def _tendency(self, key: Key, label: str, formula: str, *needs: Key) -> None:
        """What can be said at the rows, where a region would be too long or too slow to prove."""
        body = f"proxies({formula}, by: {{{listed(self.read)}}}, limit: {_REGIONS})"
        self._show(key, label, self.rows, body, tuning.AUDIT_DETAIL_SHARE, *needs)


def _changed(names: Sequence[str]) -> str:
    return " or ".join(f"{name} != old({name})" for name in map(quote_name, names))
