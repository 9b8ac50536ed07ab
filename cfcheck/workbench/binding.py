"""Write the declarations that bind a model file to a table. All that is known of them comes from loading them."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from cfcheck.api import Spec
from cfcheck.classifiers.forms import Network, TreeEnsemble
from cfcheck.classifiers.provenance import Provenance
from cfcheck.formula.arrays import Floats, same
from cfcheck.formula.domains import BOOL, NUMBER, Categories, Grid, Sort
from cfcheck.formula.points import Frame
from cfcheck.formula.terms import Predict, Var
from cfcheck.model.readers import EVERY_COLUMN, looks_like_identifier, read_table
from cfcheck.model.readers.cells import likeness
from cfcheck.model.readers.numerals import numeral
from cfcheck.model.table import Guessed, Series, Unreadable
from cfcheck.runtime import limits
from cfcheck.runtime.errors import Diagnostic, InputError, did_you_mean
from cfcheck.spec.context import Supplies
from cfcheck.syntax.parser import parse
from cfcheck.syntax.quoting import printable, quote_category, quote_name, unquote
from cfcheck.syntax.tree import Node, Source
from cfcheck.workbench.derived import Relation, relations
from cfcheck.workbench.outline import declared_names
from cfcheck.workbench.saving import written_path
from cfcheck.workbench.sources import Sources

# From the name and the sort of a classifier, the term whose value is a row's decision.
Decision = Callable[[str, Sort], str]

_DRAFT = "<draft>"
_LINE = 110
_MOST_CODES = 8
# How hints speak of a spec, and the same for the command line.
_HINTS = {
    r"`load\(\"file\", inputs: \{.*?\}\)`": "--inputs age,income,sex_male",
    r"`inputs: \{…\}`": "--inputs",
    r"`classifier c : \{no, yes\} = load\(…\)`": "--labels no,yes",
    r"`(opaque|function|output|batch|rounds|missing|steps): ([^`']*)`": r"--load '\1=\2'",
    r"declare `(feature [^`']*)`": r"pass --declare '\1'",
    r"declare or `define` it.*": "the table needs a column for it, or --declare 'define NAME = FORMULA'",
    r"leave it out with `except.*": "say what its values are, with --declare 'feature NAME : DOMAIN'",
}


@dataclass(frozen=True)
class Binding:
    """`spec` declares the data group `group` and the classifier `classifier`, whose names no column has.

    Its features are those that the model reads, and those that were kept. `names` has the feature that each name of a
    column stands for, whether it is one or was set apart. The `tied` columns are defines. The `loose` ones look derived
    too, but stay features for the reason given.
    """

    spec: Spec
    group: str
    classifier: str
    names: Mapping[str, str]
    provenance: Provenance
    tied: tuple[Relation, ...] = ()
    loose: tuple[tuple[Relation, str], ...] = ()

    @property
    def text(self) -> str:
        return self.spec.source.text

    @property
    def opaque(self) -> bool:
        term = self.spec.context.classifier(self.classifier)
        return isinstance(term, Predict) and not isinstance(term.model, TreeEnsemble | Network)

    @property
    def read(self) -> list[Var]:
        context = self.spec.context
        return [context.space.features[index] for index in sorted(context.classifier(self.classifier).reads)]

    def at_rows(self, formula: str) -> Floats:
        """The codes of a formula or a classifier."""
        context, (term,) = self.spec.context, self.spec.query(formula).terms
        return context.judge.matrix([term], Frame(context.rows[self.group].points))[:, 0]


def bind(
    sources: Sources,
    folder: Path,
    *,
    keep: Collection[str] = (),
    moving: Collection[str] = (),
    decision: Decision = lambda name, _: name,
) -> Binding:
    """For a spec saved in `folder`. The columns to `keep` are features whether or not the model reads them.

    Where it is not clear which column derives from which, the `moving` ones are taken for operands.
    """
    writer = _Writer(sources, folder)
    draft = writer.draft(keep)
    context, columns = draft.spec.context, writer.table.columns
    for name in (*keep, *sources.untied):
        if name in keep and name in writer.defined:
            raise InputError(f"`{name}` is defined from other columns, so it cannot change alone")
        if name not in columns and not context.feature(name):
            raise InputError(f"{sources.data} has no column `{name}`", hint=did_you_mean(name, draft.names))
    kept = {feature.name for feature in map(context.feature, keep) if feature}
    read = [feature.name for feature in draft.read]
    needed = {*read, *kept, *writer.mentioned}

    def bound(ties: Mapping[Relation, str]) -> Binding:
        features = needed.union(*(relation.operands for relation in ties))
        used = {part for name in features if (f := context.feature(name)) for part in context.columns_of(f.name)}
        lines = [line for relation, formula in ties.items() for line in _tie(relation, formula, context.space.named)]
        spec = writer.load(used, {relation.column for relation in ties}, lines, bool(draft.provenance.fallback))
        return replace(draft, spec=spec, tied=tuple(ties))

    barred = {*sources.untied, *sources.codes}
    numbers = {
        name: series.codes
        for name, series in columns.items()
        if series.sort is NUMBER and name not in barred and (name in context.space.named or name in context.dummies)
    }
    found = relations(numbers, read, never={*kept, *writer.mentioned, *context.dummies}, unlikely=moving)
    if not found:
        return bound({})
    formula = decision(draft.classifier, context.classifier(draft.classifier).sort)
    return _tied(found, bound, draft.at_rows(formula), formula)


def _tied(
    found: Sequence[Relation], bound: Callable[[Mapping[Relation, str]], Binding], decisions: Floats, formula: str
) -> Binding:
    """Tie each column by the first of its formulas that changes no row's decision."""

    def faithful(ties: Mapping[Relation, str]) -> Binding | None:
        try:
            binding = bound(ties)
            again = binding.at_rows(formula)
        except InputError:
            return None
        return binding if (same(again, decisions) | np.isclose(again, decisions, rtol=1e-6, atol=0)).all() else None

    loose = [(r, f"that does not give {r.exceptions:,} of the rows with empty cells") for r in found if r.exceptions]
    ties = {relation: next(relation.formulas()) for relation in found if not relation.exceptions}
    if not (binding := faithful(ties)):
        wanted, ties = list(ties), {}
        for relation in wanted:
            for written in relation.formulas():
                if better := faithful({**ties, relation: written}):
                    binding, ties[relation] = better, written
                    break
            else:
                loose.append((relation, "computing it would change the decision of some row"))
    return replace(binding or bound({}), loose=tuple(loose))


def _tie(relation: Relation, formula: str, features: Mapping[str, Var]) -> Iterator[str]:
    yield f"define {quote_name(relation.column)} = {formula}"
    divisor = features[relation.right].domain if relation.right in features else None
    if relation.constraint and not (isinstance(divisor, Grid) and not divisor.extent[0] <= 0 <= divisor.extent[1]):
        yield f"constraint {relation.constraint}"


class _Writer:
    def __init__(self, sources: Sources, folder: Path) -> None:
        self.sources, self.folder = sources, folder
        self.table = read_table(sources.data, lenient=EVERY_COLUMN)
        if not self.table.rows:
            raise InputError(f"{sources.data} has no rows")
        given = [statement for text in sources.declare for statement in _statements(text)]
        self.declared = {name.text for statement in given for name in declared_names(statement)}
        self.defined = {statement.children[0].text for statement in given if statement.kind == "define"}
        self.mentioned = {node.text for statement in given for node in statement.walk() if node.kind == "name"}
        self.taken = {*self.table.columns, *sources.labels, *self.declared}
        self.options = "".join(f", {key}: {value}" for key, value in self._options())

    def draft(self, keep: Collection[str]) -> Binding:
        """With every column that can be a feature, since only loading the model tells which it reads."""
        columns, recorded = self.table.columns, self.sources.recorded
        if recorded in keep:
            raise InputError(f"`{recorded}` holds what was recorded, so it is no feature")
        awkward = {name for name, series in columns.items() if not _is_usable(series)} - {*keep, *self.mentioned}
        used = columns.keys() - awkward - {recorded}
        try:
            spec = self.load(used, fallback=True)
        except InputError as error:
            # If the model wants such a column, what is wrong with the column is the cause.
            if not (wanted := {name for name in awkward if f"`{name}" in error.reason}):
                raise
            spec = self.load(used | wanted, fallback=True)
        context, (classifier,) = spec.context, spec.context.of_kind("classifier")
        sort = context.classifier(classifier).sort
        self.taken |= {*context.space.named, *(sort.names if isinstance(sort, Categories) else ())}
        if self._names() != (next(iter(context.data)), classifier):
            return self.draft(keep)
        known = [*columns, *context.space.named]
        names = {name: context.dummies[name].feature if name in context.dummies else name for name in known}
        return Binding(spec, *self._names(), names, context.provenance[classifier])

    def load(
        self,
        used: Collection[str],
        tied: Collection[str] = (),
        ties: Sequence[str] = (),
        opaque: bool = False,
        *,
        fallback: bool = False,
    ) -> Spec:
        sources, columns, (group, classifier) = self.sources, self.table.columns, self._names()
        features = [name for name in columns if name in used and name not in tied and name not in self.declared]
        lines = [*sources.declare, *(line for name in features for line in _feature(name, columns[name]))]
        excepted = [name for name in columns if name not in used and name not in self.defined]
        exception = f" except {_listed(map(quote_name, excepted))}" if excepted else ""
        lines.append(f"data {group} = {written_path(sources.data, self.folder)}{exception}")
        if ties:
            lines += ["# The table shows these columns to be computed from others, so they follow a change.", *ties]
        sort = f" : {_listed(map(quote_category, sources.labels))}" if sources.labels else ""
        options = self.options + ", opaque: true" * opaque
        lines.append(f"classifier {classifier}{sort} = load({written_path(sources.model, self.folder)}{options})")
        try:
            source = Source(_DRAFT, "\n".join(lines) + "\n", self.folder)
            return Spec(source, Supplies({}, sources.trust, fallback=fallback), None)
        except InputError as error:
            raise InputError.of(map(self._as_options, error.diagnostics)) from None

    def _names(self) -> tuple[str, str]:
        return free_name("rows", self.taken), free_name("model", self.taken)

    def _options(self) -> Iterator[tuple[str, str]]:
        sources = self.sources
        if sources.inputs:
            yield "inputs", _listed(map(quote_category, sources.inputs))
        if sources.codes:
            yield "codes", _listed(f"{quote_name(name)}: {self._codes(name)}" for name in sources.codes)
        if sources.recorded is not None:
            yield "recorded", quote_category(sources.recorded)
        for key, value in sources.load.items():
            if len(parse(Source("--load", value), "terms").children) > 1 or "#" in value.split('"')[-1]:
                raise InputError(f"`{key}` takes one value, as a spec writes it")
            yield quote_name(key), value

    def _codes(self, name: str) -> str:
        sort = self.table.columns[name].sort if name in self.table.columns else None

        def literal(value: str) -> str:
            if sort == BOOL and value.casefold() in BOOL.names:
                return value.casefold()
            if value == "missing" and not (isinstance(sort, Categories) and value in sort.positions):
                return value
            return value if sort is NUMBER and re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", value) else quote_category(value)

        return _listed(f"{literal(value)}: {code}" for value, code in self.sources.codes[name].items())

    def _as_options(self, found: Diagnostic) -> Diagnostic:
        """A diagnostic speaks of a spec, and the user wrote at most the statements under `--declare`."""
        place, hint = found.place, found.hint or ""
        if place and place.file == _DRAFT:
            own = any(place.text in text.splitlines() for text in self.sources.declare)
            place = replace(place, file="--declare") if own else None
        hint = re.sub(r"`codes: \{(.+?): \{(.+?)\}\}`", lambda codes: _codes_option(*codes.groups()), hint)
        for name, series in self.table.columns.items():
            if f"takes `{name}` as a number" in found.message and isinstance(series.sort, Categories):
                codes = ", ".join(f"{value}: {code}" for code, value in enumerate(series.sort.names[:_MOST_CODES]))
                more = ", …" * (series.sort.size > _MOST_CODES)
                hint = f"give the numbers that the model was trained on, as in {_codes_option(name, codes + more)}"
        for pattern, option in _HINTS.items():
            hint = re.sub(pattern, option, hint)
        if place:
            place = replace(place, file=self._as_given(place.file))
        return Diagnostic(self._as_given(found.message), place, self._as_given(hint) or None)

    def _as_given(self, text: str) -> str:
        """With the paths that the user typed, in place of those that lead through the spec's folder."""
        for path in (self.sources.data, self.sources.model):
            text = text.replace(str(self.folder / unquote(written_path(path, self.folder))), str(path))
        return text


def _codes_option(column: str, codes: str) -> str:
    return "--codes " + shlex.quote(printable(re.sub(r'[`"]|(?<=[:,]) ', "", f"{column}={codes}")))


def _statements(text: str) -> tuple[Node, ...]:
    statements = parse(Source("--declare", text)).children
    for statement in statements:
        if statement.kind not in ("feature", "define", "function", "constraint"):
            raise statement.error("only a feature, a define or a constraint can be declared here")
    return statements


def _is_usable(series: Series) -> bool:
    """Whether the column could be a feature, if need be with a declaration that we write."""
    sort = series.sort
    if isinstance(series, Unreadable) or np.isnan(series.codes).all():
        return False
    if isinstance(sort, Categories):
        return sort.size <= limits.CATEGORIES and not (isinstance(sort, Guessed) and _is_doubtful("", series))
    return bool(np.nanmax(abs(series.codes)) < 10**limits.GRID_DIGITS)


def _is_doubtful(name: str, series: Series) -> bool:
    names = series.sort.names if isinstance(series.sort, Categories) else ()
    return (
        any(map(numeral, names)) or len(set(map(likeness, names))) < len(names) or looks_like_identifier(name, series)
    )


def _feature(name: str, series: Series) -> Iterator[str]:
    """The declaration of a feature whose column would otherwise be refused as doubtful."""
    # To declare text of a guessed encoding is to confirm it, which only the user can do.
    if not _is_usable(series) or isinstance(series.sort, Guessed) or not _is_doubtful(name, series):
        return
    if isinstance(series.sort, Categories):
        yield f"feature {quote_name(name)} : {_listed(map(quote_category, series.sort.names))}"
    else:
        yield f"# The model reads {quote_name(name)}, which looks like an identifier."
        yield f"feature {quote_name(name)} : {np.nanmin(series.codes):.0f}..{np.nanmax(series.codes):.0f}"


def free_name(name: str, taken: Collection[str]) -> str:
    return free_name(f"the_{name}", taken) if name in taken else name


def _listed(items: Iterable[str]) -> str:
    lines: list[str] = []
    for item in items:
        if lines and len(lines[-1]) + len(item) < _LINE:
            lines[-1] += f", {item}"
        else:
            lines.append(item)
    return "{" + "".join(lines) + "}" if len(lines) < 2 else "{\n  " + ",\n  ".join(lines) + "\n}"
