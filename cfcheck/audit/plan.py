"""The spec that an audit runs. Every finding comes from one of its queries."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cfcheck
from cfcheck.audit import groups
from cfcheck.audit.groups import Group, Protected
from cfcheck.audit.request import SPEC, Request
from cfcheck.formula.domains import NUMBER, Categories, Sort
from cfcheck.formula.printer import literal_text
from cfcheck.runtime.errors import InputError, did_you_mean
from cfcheck.spec.queries import DEFAULT_TIMEOUT
from cfcheck.syntax.quoting import quote_name, quote_string
from cfcheck.workbench.starter import declarations

# A query's topic, and the protected columns or the group that it is about.
Key = tuple[str, tuple[str, ...] | Group | None]


@dataclass(frozen=True)
class Plan:
    """`keys` has one entry per query of `text`. `features` are the domains, and `fixed` what recourse must keep."""

    request: Request
    text: str
    keys: tuple[Key, ...]
    rows: int
    favourable: str
    protected: tuple[Protected, ...]
    features: dict[str, str]
    fixed: tuple[str, ...]

    @property
    def read(self) -> tuple[str, ...]:
        """The protected columns that are inputs of the model."""
        return tuple(column.name for column in self.protected if column.read)


def plan(request: Request, folder: Path) -> Plan:
    """For a spec that is saved in `folder`."""
    names, trust = request.protected, request.trust
    declared = declarations(
        request.model, request.data, folder, trust=trust, keep=names, inputs=request.inputs, labels=request.labels
    )
    if not declared.table.rows:
        raise InputError(f"{request.data} has no rows")
    if stray := [name for name in (*request.reference, *request.cuts) if name not in names]:
        raise InputError(f"`{stray[0]}` is not a protected column", hint=did_you_mean(stray[0], names))
    columns = declared.table.columns
    protected = tuple(
        groups.divide(name, columns[name], name in declared.inputs, request.reference.get(name), request.cuts.get(name))
        for name in names
    )
    spec = cfcheck.loads(declared.text, name=SPEC, folder=folder, trust=trust)
    sort = spec.context.classifier(declared.classifier).sort
    formula, words = _favourable(request, declared.classifier, sort)
    fixed, limits = _feasible(request, spec, declared.excepted)
    writer = _Writer(declared.group, {*columns, *(sort.names if isinstance(sort, Categories) else ())})
    options = " --trust" * trust + f" --timeout {request.timeout:g}" * (request.timeout != DEFAULT_TIMEOUT)
    opening = f"# Written by `cfcheck audit`. To run it again: cfcheck check {SPEC}{options}\n"
    lines = [opening, declared.text, *writer.lines(formula, limits, protected, list(spec.features))]
    text, keys = "\n".join(lines) + "\n", tuple(writer.keys)
    return Plan(request, text, keys, declared.table.rows, words, protected, spec.features, fixed)


def _favourable(request: Request, model: str, sort: Sort) -> tuple[str, str]:
    """The favourable decision as a formula, and in words."""
    if not isinstance(sort, Categories):
        test = re.fullmatch(r"\s*([<>]=?)(.*)", request.favourable[0])
        if test is None or len(request.favourable) > 1 or request.threshold:
            raise InputError("this model predicts a number", hint='give one comparison, as in --favourable ">= 0.5"')
        bound = f"{test[1]} {literal_text(groups.number(test[2], 'the bound'))}"
        return f"{model} {bound}", f"a prediction {bound}"
    places = {groups.choice(label, sort.names, "a class of the model") for label in request.favourable}
    chosen = [sort.names[place] for place in sorted(places)]
    labels = chosen if sort.boolean else list(map(quote_string, chosen))
    if len(chosen) == sort.size:
        raise InputError("every class of the model is favourable, so nobody is refused")
    if request.threshold is None:
        return " or ".join(f"{model} = {label}" for label in labels), f"the class {' or '.join(chosen)}"
    cutoff = groups.number(request.threshold, "the threshold")
    if len(chosen) > 1 or not 0 < cutoff <= 1:
        raise InputError("a threshold is above 0 and at most 1, and goes with one favourable class")
    written = literal_text(cutoff)
    return f"score({model}, {labels[0]}) >= {written}", f"a score of at least {written} for the class {chosen[0]}"


def _feasible(request: Request, spec: cfcheck.Spec, unread: Sequence[str]) -> tuple[tuple[str, ...], str]:
    """The features that recourse must keep, and all its limits as a formula."""
    features, moving = spec.context.space.named, (*request.changeable, *request.only_up, *request.only_down)
    for name in (*request.fixed, *moving):
        if name not in features and name not in unread:
            raise InputError(f"{request.data} has no column `{name}`", hint=did_you_mean(name, features))
        if name in moving and name in (*request.protected, *request.fixed):
            raise InputError(f"`{name}` is protected or fixed, so recourse cannot change it")
    kept = {*request.protected, *request.fixed, *(set(features) - set(moving) if request.changeable else ())}
    fixed = tuple(name for name in features if name in kept)
    limits = [f"same({_listed(fixed)})"]
    for names, forbidden in ((request.only_up, "<"), (request.only_down, ">")):
        for name in filter(features.__contains__, names):
            if features[name].sort is not NUMBER:
                raise InputError(f"`{name}` is not a number, so it cannot go up or down")
            # An empty cell fails every comparison, so this form lets it stay empty.
            limits.append(f"not {quote_name(name)} {forbidden} old({quote_name(name)})")
    return fixed, "\n  and ".join(limits)


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(quote_name, names))


class _Writer:
    def __init__(self, rows: str, taken: set[str]) -> None:
        self.rows, self.taken = rows, taken
        self.keys: list[Key] = []
        self.favourable, self.feasible, self.refused = map(self.name, ("favourable", "feasible", "refused"))
        self.nearby = self.name("nearby")

    def name(self, wanted: str) -> str:
        while wanted in self.taken:
            wanted = f"the_{wanted}"
        self.taken.add(wanted)
        return wanted

    def query(self, key: Key, verb: str, label: str, place: str, body: str) -> str:
        self.keys.append(key)
        return f"{verb} {quote_string(label)} at {place}:\n  {body}"

    def lines(self, decision: str, limits: str, protected: Sequence[Protected], features: list[str]) -> Iterator[str]:
        rows, good = self.rows, self.favourable
        yield f"define {good} = {decision}"
        yield f"define {self.feasible} = {limits}"
        yield f"group {self.refused} = {rows} where not {good}"
        yield f"closeness {self.nearby} = l1()\n"
        yield self.query(("rate", None), "show", "the share of favourable decisions", rows, f"share({good})")

        yield "\n# Can a protected column alone change a decision? A failure here fails the audit."
        read = tuple(column.name for column in protected if column.read)
        for names in [*((column.name,) for column in protected), *([read] if len(read) > 1 else [])]:
            change = " or ".join(f"{name} != old({name})" for name in map(quote_name, names))
            loses, gains = (f"{now} -> whenever({change}, {now})" for now in (good, f"not {good}"))
            alone = f"{' or '.join(names)} alone"
            yield self.query(("gain", names), "check", f"{alone} undoes no row's refusal", rows, gains)
            yield self.query(("lose", names), "check", f"{alone} gets no row refused", rows, loses)
            # Among all inputs a gain is a loss read backwards, so one check covers both.
            yield self.query(("anywhere", names), "check", f"{alone} changes no decision at all", "all", loses)

        others = [name for name in features if name not in [column.name for column in protected]]
        for column in protected:
            yield from self._comparisons(column, others)

        yield "\n# Each refusal: the least change that would undo it, and values that guarantee it."
        each = f"each {self.refused}"
        yield self.query(("recourse", None), "show", "recourse", each, f"cheapest({good} and {self.feasible})")
        for name in read:
            alone = f"cheapest({good} and only({quote_name(name)}))"
            yield self.query(("hidden", (name,)), "show", f"refusals that {name} alone would undo", each, alone)
        last = f", last: {{{_listed(read)}}}" * bool(read)
        yield self.query(("reasons", None), "show", "reasons", each, f"grounds(not {good}{last})")

    def _comparisons(self, column: Protected, others: Sequence[str]) -> Iterator[str]:
        rows, reference = self.rows, column.reference
        typical = quote_name(self.name(f"typical_by_{column.name}"))
        yield "\n# Groups beside their reference: with the column changed, and matched with the reference's own rows."
        population = rows
        if column.banded and len(column.groups) > 2:
            # Empty cells lie in neither band, and would otherwise be moved together with each.
            population = quote_name(self.name(f"with_{column.name}"))
            yield f"group {population} = {rows} where {reference.formula} or {column.groups[1].formula}"
        yield f"closeness {typical} = transport({population})"
        for group in column.compared:
            gap = f"disparity({self.favourable}, {group.formula}, {reference.formula})"
            for topic, closeness in (("flipped", self.nearby), ("matched", typical)):
                label = f"{group.label}, {topic} to {reference.label}"
                yield self.query((topic, group), "show", label, f"{rows} using {closeness}", gap)
            if others:
                found = f"proxies({group.formula}, by: {{{_listed(others)}}}, limit: 3)"
                yield self.query(("proxies", group), "show", f"proxies for {group.label}", rows, found)
