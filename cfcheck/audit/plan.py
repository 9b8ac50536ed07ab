"""What an audit will ask, and all that its report must know of the model and the table."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from cfcheck.audit import groups
from cfcheck.audit.groups import Protected
from cfcheck.audit.request import SPEC, Request
from cfcheck.audit.script import FAVOURED, WRONGLY_FAVOURED, WRONGLY_REFUSED, AuditSpec, Key, Writer, listed
from cfcheck.audit.subject import Subject, expression, subject
from cfcheck.classifiers.forms import Network, TreeEnsemble
from cfcheck.classifiers.provenance import Provenance
from cfcheck.formula.arrays import Floats, Mask
from cfcheck.formula.domains import NUMBER, Categories
from cfcheck.formula.printer import term_text
from cfcheck.formula.rewrite import subterms
from cfcheck.formula.terms import Column, Score, Term, Trait, Var
from cfcheck.model.space import quantities
from cfcheck.model.table import Series
from cfcheck.runtime import tuning
from cfcheck.runtime.errors import InputError, did_you_mean
from cfcheck.spec.queries import DEFAULT_TIMEOUT
from cfcheck.syntax.quoting import quote_name
from cfcheck.workbench.derived import Relation


@dataclass(frozen=True)
class Size:
    """Some rows, and for how many they count in a confidence interval, given their weights (Kish's number)."""

    rows: int
    effective: float

    @classmethod
    def of(cls, weights: Floats) -> Size:
        return cls(len(weights), float(weights.sum() ** 2 / (weights**2).sum()))


@dataclass(frozen=True)
class Plan:
    """The `request` names features, and no longer the columns that they are made of.

    `refused` has row numbers, and `sizes` what each rate is taken over. `features` are the domains, `derived` the
    formulas of the inputs that follow others, and `fixed` what recourse must keep. `empty_rows` counts the rows that
    lack an input of the model. `models` are the trained ones that the decision asks. The rows are `numbered` unless
    the name `row` means something else.
    """

    request: Request
    script: AuditSpec
    title: str
    table: str
    rows: int
    refused: tuple[int, ...]
    weight: str | None
    numbered: bool
    favourable: str
    score: str | None
    protected: tuple[Protected, ...]
    sizes: dict[Key, Size]
    features: dict[str, str]
    derived: dict[str, str]
    constraints: tuple[str, ...]
    fixed: tuple[str, ...]
    empty_rows: int
    empty_features: tuple[str, ...]
    tied: tuple[Relation, ...]
    loose: tuple[tuple[Relation, str], ...]
    models: dict[str, Provenance]
    modules: tuple[Path, ...]
    opaque: bool

    @property
    def read(self) -> tuple[str, ...]:
        """The protected columns that are inputs of the model."""
        return tuple(column.name for column in self.protected if column.read)


def plan(request: Request, folder: Path) -> Plan:
    """For a spec that is saved in `folder`."""
    audited = subject(request, folder)
    request, context, cells = _by_feature(request, audited), audited.context, audited.rows.points.codes
    protected = tuple(_protected(name, request, audited) for name in request.protected)
    fixed, limits = _feasible(request, audited)
    favoured = audited.at_rows(audited.decision) == 1
    if favoured.all() or not favoured.any():
        raise InputError(
            f"every row gets the same decision: {'each' if favoured.any() else 'none'} of the {len(cells):,} has"
            f" {audited.words}",
            hint="see that the table is scaled, coded and filled in as it was for training, and check --favourable",
        )
    read = [context.space.features[index] for index in sorted(audited.decision.reads)]
    forms, score = [term.model for term in audited.models], _score(audited, favoured)
    nodes = sum(len(form.trees.column) for form in forms if isinstance(form, TreeEnsemble))

    writer = Writer(audited, protected, limits, [feature.name for feature in read])
    writer.direct(score)
    for column in protected:
        writer.comparisons(column)
    writer.refusals(advise=request.limits_change, large=nodes > tuning.AUDIT_LARGE_NODES)
    sizes = dict(_rates(request, audited, protected, writer))
    if audited.other:
        writer.against(audited.other)
    writer.checks()

    options = " --trust" * request.trust + f" --timeout {request.timeout:g}" * (request.timeout != DEFAULT_TIMEOUT)
    empty, data = np.isnan(cells[:, [feature.index for feature in read]]), context.data[audited.group]
    return Plan(
        request=request,
        script=writer.script(f"# Written by `cfcheck audit`. To run it again: cfcheck check {SPEC}{options}\n"),
        title=audited.title,
        table=Path(data.node.children[1].text).name,
        rows=len(cells),
        refused=tuple(np.flatnonzero(~favoured).tolist()),
        weight=data.weight,
        numbered=not ("row" in context.nodes or any("row" in d.table.columns for d in context.data.values())),
        favourable=audited.words,
        score=score,
        protected=protected,
        sizes=sizes,
        features=audited.spec.features,
        derived=_derived(audited),
        constraints=tuple(s.children[0].written for s in context.statements if s.kind == "constraint"),
        fixed=fixed,
        empty_rows=int(empty.any(axis=1).sum()),
        empty_features=tuple(f.name for f, column in zip(read, empty.T, strict=True) if column.any()),
        tied=audited.tied,
        loose=audited.loose,
        models={term.name: audited.provenance[term.name] for term in audited.models},
        modules=tuple(audited.modules),
        opaque=not all(isinstance(form, TreeEnsemble | Network) for form in forms),
    )


def _score(subject: Subject, favoured: Mask) -> str | None:
    """The number behind the decision of one trained model: the one that it names, or that of the usual good class."""
    if len(subject.models) != 1:
        return None
    (model,) = subject.models
    term: Term = model
    if isinstance(model.sort, Categories):
        usual = int(np.bincount(subject.at_rows(model)[favoured].astype(np.intp)).argmax())
        term = next((part for part in subterms(subject.decision) if isinstance(part, Score)), Score(model, usual))
    try:
        subject.at_rows(term)
    except InputError:
        return None  # The model gives labels only.
    return term_text(term)


def _derived(subject: Subject) -> dict[str, str]:
    inputs = {name for model in subject.models for name in map(subject.context.names.get, model.inputs)}
    defines = {n: subject.context.nodes[n].children[1].one_line for n in subject.context.of_kind("define")}
    return {n: text for n, text in defines.items() if n in inputs} | {r.column: str(r) for r in subject.tied}


def _rates(
    request: Request, subject: Subject, protected: Sequence[Protected], writer: Writer
) -> Iterator[tuple[Key, Size]]:
    """Write a query for each rate that has any rows to be taken over."""
    weights = subject.rows.weights.floats()
    kinds: list[tuple[str, str | None, bool]] = [(FAVOURED, None, True)]
    if request.outcome is not None:
        merited, known = _outcome(request.outcome, subject)
        kinds += [(WRONGLY_REFUSED, f"{known}({merited})", False), (WRONGLY_FAVOURED, f"{known}not ({merited})", True)]
    for topic, among, favoured in kinds:
        term = subject.context.resolver().formula(expression("--outcome", among or "true"))
        chosen = (subject.at_rows(term) == 1) & (weights > 0)
        if not chosen.any():
            raise InputError(f"--outcome is {'true' if favoured else 'false'} of every row in which it is recorded")
        for column in protected:
            for place, group in enumerate(column.groups):
                if group.formula and (members := chosen & (column.group_of == place)).any():
                    writer.rate(topic, group, among, favoured)
                    yield (topic, group), Size.of(weights[members])


def _outcome(written: str, subject: Subject) -> tuple[str, str]:
    """The formula, and a prefix that leaves out the rows whose outcome is not recorded."""
    term = subject.context.resolver().formula(node := expression("--outcome", written))
    if term.has(Trait.MODAL | Trait.TRAINED):
        raise node.error("the true outcome is a formula over the table's columns", "as in repaid = yes")
    columns = dict.fromkeys(part for part in subterms(term) if isinstance(part, Column | Var))
    gapped = [column.name for column in columns if np.isnan(subject.at_rows(column)).any()]
    return node.written, "".join(f"{quote_name(name)} != missing and " for name in gapped)


def _by_feature(request: Request, subject: Subject) -> Request:
    """The request, with a one-hot feature in place of each of its columns."""
    context = subject.context

    def feature(name: str) -> str:
        if name in subject.names or name in context.of_kind("define"):
            return subject.names.get(name, name)
        if found := context.feature(name):
            return found.name
        if context.column(name):
            raise InputError(f"`{name}` is not a feature of {subject.title}", hint="take it out of `except {…}`")
        table = context.data[subject.group].table.source
        raise InputError(f"{table} has no column `{name}`", hint=did_you_mean(name, subject.names))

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
    for name in filter(context.of_kind("define").__contains__, protected):
        raise InputError(f"`{name}` is defined from other columns, so it cannot change alone")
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


def _protected(name: str, request: Request, subject: Subject) -> Protected:
    feature = subject.context.space.named[name]
    series = Series(feature.sort, quantities(feature, subject.rows.points.codes[:, feature.index]))
    is_read = feature.index in subject.decision.reads
    return groups.divide(name, series, is_read, request.reference.get(name), request.cuts.get(name))


def _feasible(request: Request, subject: Subject) -> tuple[tuple[str, ...], str]:
    """The features and derived columns that recourse must keep, and all its limits as a formula."""
    context, features = subject.context, subject.context.space.named
    named = {*request.fixed, *request.changeable, *request.only_up, *request.only_down}
    derived = {n: context.resolver().define(context.nodes[n]) for n in context.of_kind("define") if n in named}
    terms: dict[str, Term] = {**features, **derived}
    kept, moving = {*request.protected, *request.fixed}, {*request.changeable, *request.only_up, *request.only_down}
    for name in sorted(moving & kept):
        raise InputError(f"`{name}` is protected or fixed, so recourse cannot change it")
    # A derived column moves only with an operand. If none was named, any may.
    operands = [{f.name for f in features.values() if f.index in derived[name].reads} for name in moving & {*derived}]
    moving = moving.union(*(names for names in operands if not names & moving))
    kept |= features.keys() - moving if request.changeable else set()
    fixed = tuple(name for name in terms if name in kept)
    limits = [f"same({listed([name for name in fixed if name in features])})"]
    limits += [f"{name} = old({name})" for name in map(quote_name, filter(derived.__contains__, fixed))]
    for names, forbidden in ((request.only_up, "<"), (request.only_down, ">")):
        for name in filter(terms.__contains__, names):
            if terms[name].sort is not NUMBER:
                raise InputError(f"`{name}` is not a number, so it cannot go up or down")
            # An empty cell fails every comparison, so this form lets it stay empty.
            limits.append(f"not {quote_name(name)} {forbidden} old({quote_name(name)})")
    if request.allowed is not None:
        context.resolver().antecedent(node := expression("--allowed", request.allowed), "what is allowed")
        limits.append(f"({node.written})")
    return fixed, "\n  and ".join(limits)
