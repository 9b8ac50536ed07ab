"""The spec that an audit runs. Every finding comes from one of its queries."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from cfcheck.audit import groups
from cfcheck.audit.groups import Group, Protected
from cfcheck.audit.request import SPEC, Request
from cfcheck.classifiers.provenance import Provenance
from cfcheck.formula.domains import NUMBER, Categories, Sort
from cfcheck.formula.printer import literal_text
from cfcheck.formula.terms import Term
from cfcheck.model.table import Series
from cfcheck.runtime.errors import InputError, did_you_mean
from cfcheck.spec.queries import DEFAULT_TIMEOUT
from cfcheck.syntax.quoting import quote_name, quote_string
from cfcheck.workbench.binding import Binding, bind
from cfcheck.workbench.derived import Relation

# A query's topic, and the protected columns or the group that it is about.
Key = tuple[str, tuple[str, ...] | Group | None]


@dataclass(frozen=True)
class Plan:
    """`keys` has one entry per query of `text`. `features` are the domains, and `fixed` what recourse must keep.

    The `request` names features, and no longer the columns that they are made of. `empty_rows` counts the rows that
    lack an input of the model.
    """

    request: Request
    text: str
    keys: tuple[Key, ...]
    rows: int
    refused: int
    favourable: str
    protected: tuple[Protected, ...]
    features: dict[str, str]
    constraints: tuple[str, ...]
    fixed: tuple[str, ...]
    empty_rows: int
    empty_features: tuple[str, ...]
    tied: tuple[Relation, ...]
    loose: tuple[tuple[Relation, str], ...]
    provenance: Provenance
    opaque: bool

    @property
    def read(self) -> tuple[str, ...]:
        """The protected columns that are inputs of the model."""
        return tuple(column.name for column in self.protected if column.read)


def plan(request: Request, folder: Path) -> Plan:
    """For a spec that is saved in `folder`."""
    binding = bind(
        request,
        folder,
        keep=request.protected,
        moving=(*request.changeable, *request.only_up, *request.only_down),
        decision=lambda model, sort: _favourable(request, model, sort)[0],
    )
    request, context = _by_feature(request, binding), binding.spec.context
    features, cells = binding.spec.features, context.rows[binding.group].points.codes
    protected = tuple(_protected(name, request, binding) for name in request.protected)
    sort = context.classifier(binding.classifier).sort
    formula, words = _favourable(request, binding.classifier, sort)
    fixed, limits = _feasible(request, binding)
    refused = int((binding.at_rows(formula) == 0).sum())
    if refused in (0, len(cells)):
        raise InputError(
            f"every row gets the same decision: {'none' if refused else 'each'} of the {len(cells):,} has {words}",
            hint="see that the table is scaled, coded and filled in as it was for training, and check --favourable",
        )
    writer = _Writer(
        binding.group, {*binding.names, *context.nodes, *(sort.names if isinstance(sort, Categories) else ())}
    )
    options = " --trust" * request.trust + f" --timeout {request.timeout:g}" * (request.timeout != DEFAULT_TIMEOUT)
    opening = f"# Written by `cfcheck audit`. To run it again: cfcheck check {SPEC}{options}\n"
    lines = [opening, binding.text, *writer.lines(formula, limits, protected, list(features))]
    empty = np.isnan(cells[:, [feature.index for feature in binding.read]])
    return Plan(
        request=request,
        text="\n".join(lines) + "\n",
        keys=tuple(writer.keys),
        rows=len(cells),
        refused=refused,
        favourable=words,
        protected=protected,
        features=features,
        constraints=tuple(s.children[0].written for s in context.statements if s.kind == "constraint"),
        fixed=fixed,
        empty_rows=int(empty.any(axis=1).sum()),
        empty_features=tuple(f.name for f, column in zip(binding.read, empty.T, strict=True) if column.any()),
        tied=binding.tied,
        loose=binding.loose,
        provenance=binding.provenance,
        opaque=binding.opaque,
    )


def _by_feature(request: Request, binding: Binding) -> Request:
    """The request, with a one-hot feature in place of each of its columns."""
    context = binding.spec.context

    def feature(name: str) -> str:
        if name in binding.names or name in context.of_kind("define"):
            return binding.names.get(name, name)
        if found := context.feature(name):
            return found.name
        raise InputError(f"{request.data} has no column `{name}`", hint=did_you_mean(name, binding.names))

    def features(names: Sequence[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(map(feature, names)))

    def value(name: str, written: str) -> str:
        if not (dummy := context.dummies.get(name)):
            return written
        sort = context.space.named[dummy.feature].sort
        others = [other for other in sort.names if other != dummy.value] if isinstance(sort, Categories) else []
        if (written := written.casefold()) in ("0", "false") and len(others) == 1:
            return others[0]
        return str(dummy.value) if written in ("1", "true") else written

    protected = features(request.protected)
    if stray := [name for name in (*request.reference, *request.cuts) if feature(name) not in protected]:
        raise InputError(f"`{stray[0]}` is not a protected column", hint=did_you_mean(stray[0], protected))
    return replace(
        request,
        protected=protected,
        reference={feature(name): value(name, written) for name, written in request.reference.items()},
        cuts={feature(name): written for name, written in request.cuts.items()},
        fixed=features(request.fixed),
        changeable=features(request.changeable),
        only_up=features(request.only_up),
        only_down=features(request.only_down),
    )


def _protected(name: str, request: Request, binding: Binding) -> Protected:
    feature = binding.spec.context.space.named[name]
    codes = binding.spec.context.rows[binding.group].points.codes[:, feature.index]
    series = Series(feature.sort, np.where(np.isin(codes, feature.domain.special), np.nan, codes))
    return groups.divide(name, series, feature in binding.read, request.reference.get(name), request.cuts.get(name))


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


def _feasible(request: Request, binding: Binding) -> tuple[tuple[str, ...], str]:
    """The features and derived columns that recourse must keep, and all its limits as a formula."""
    context, features = binding.spec.context, binding.spec.context.space.named
    derived = {name: context.resolver().define(context.nodes[name]) for name in context.of_kind("define")}
    terms: dict[str, Term] = {**features, **derived}
    kept, moving = {*request.protected, *request.fixed}, {*request.changeable, *request.only_up, *request.only_down}
    for name in sorted(moving & kept):
        raise InputError(f"`{name}` is protected or fixed, so recourse cannot change it")
    # A derived column moves only with an operand. If none was named, any may.
    operands = [{f.name for f in features.values() if f.index in derived[name].reads} for name in moving & {*derived}]
    moving = moving.union(*(names for names in operands if not names & moving))
    kept |= features.keys() - moving if request.changeable else set()
    fixed = tuple(name for name in terms if name in kept)
    limits = [f"same({_listed([name for name in fixed if name in features])})"]
    limits += [f"{name} = old({name})" for name in map(quote_name, filter(derived.__contains__, fixed))]
    for names, forbidden in ((request.only_up, "<"), (request.only_down, ">")):
        for name in filter(terms.__contains__, names):
            if terms[name].sort is not NUMBER:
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
