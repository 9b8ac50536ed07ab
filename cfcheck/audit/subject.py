"""What is audited: a decision on a table's rows, from a model and its table or from the user's own spec."""

from __future__ import annotations

import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from inspect import ismodule
from pathlib import Path

from cfcheck.api import Spec
from cfcheck.audit import groups, rival
from cfcheck.audit.request import SPEC, Request
from cfcheck.classifiers.provenance import Provenance
from cfcheck.formula.arrays import Floats
from cfcheck.formula.domains import BOOL, Categories, Sort
from cfcheck.formula.points import Frame
from cfcheck.formula.printer import literal_text
from cfcheck.formula.rewrite import subterms
from cfcheck.formula.terms import Predict, Term
from cfcheck.model.groups import Sample
from cfcheck.runtime.errors import InputError
from cfcheck.spec.context import Context, Supplies
from cfcheck.spec.statements import path_of
from cfcheck.syntax.parser import one_term
from cfcheck.syntax.quoting import quote_string
from cfcheck.syntax.tree import Node, Source
from cfcheck.workbench.binding import Binding, bind, free_name
from cfcheck.workbench.derived import Relation
from cfcheck.workbench.saving import written_path
from cfcheck.workbench.sources import Sources


@dataclass(frozen=True)
class Subject:
    """`text` declares all that is in `spec`, for a file in the audit's folder. The rows are its first data group.

    `favourable` is the decision as a formula, and `words` tell it. `other` is that of the model to compare with.
    `names` has the feature that each column stands for. `checks` are the spec's own. For `tied` and `loose`, see
    `Binding`.
    """

    spec: Spec
    text: str
    title: str
    favourable: str
    words: str
    names: Mapping[str, str]
    provenance: Mapping[str, Provenance]
    is_spec: bool = False
    other: str | None = None
    checks: tuple[Node, ...] = ()
    tied: tuple[Relation, ...] = ()
    loose: tuple[tuple[Relation, str], ...] = ()

    @property
    def context(self) -> Context:
        return self.spec.context

    @property
    def group(self) -> str:
        return next(iter(self.context.rows))

    @property
    def rows(self) -> Sample:
        return self.context.rows[self.group]

    @property
    def decision(self) -> Term:
        return self.context.resolver().formula(expression("--favourable", self.favourable))

    @property
    def models(self) -> list[Predict]:
        """The trained models that the decision asks."""
        return list(dict.fromkeys(term for term in subterms(self.decision) if isinstance(term, Predict)))

    @property
    def modules(self) -> list[Path]:
        """The user's own Python files that loading a trusted model imported from beside it."""
        if not self.spec.supplies.trust:
            return []
        loads = (self.context.nodes[name].children[2] for name in self.context.provenance)
        folders = {path_of(call.children[1]).resolve().parent for call in loads}
        found = []
        for name, module in list(sys.modules.items()):
            top, file = name.partition(".")[0], str(vars(module).get("__file__") if ismodule(module) else "")
            if file.endswith(".py") and top != "cfcheck":
                path = Path(file).resolve()
                found += [path for at in folders if path == at / f"{top}.py" or path.is_relative_to(at / top)]
        return sorted(found)

    def at_rows(self, term: Term) -> Floats:
        return self.context.judge.matrix([term], Frame(self.rows.points))[:, 0]


class Names:
    """Names that mean nothing yet in a spec."""

    def __init__(self, context: Context) -> None:
        self.taken = {node.text for statement in context.statements for node in statement.walk()}
        self.taken.update(context.space.named, *(data.table.columns for data in context.data.values()))
        for name in context.of_kind("classifier"):
            self.taken.update(getattr(context.classifier(name).sort, "names", ()))

    def free(self, wanted: str) -> str:
        self.taken.add(name := free_name(wanted, self.taken))
        return name


def expression(option: str, written: str) -> Node:
    """The formula that an option gives. Its errors name the option."""
    return one_term(Source(option, written), f"{option} takes one formula", "join them with `and`")


def subject(request: Request, folder: Path) -> Subject:
    """For a spec that is saved in `folder`."""
    if isinstance(request.sources, Sources):
        return _of_files(request, request.sources, folder)
    return _of_spec(request, request.sources, folder)


def _of_files(request: Request, sources: Sources, folder: Path) -> Subject:
    def bound(sources: Sources, *more: str) -> Binding:
        return bind(
            sources,
            folder,
            keep=(*request.protected, *more),
            moving=(*request.changeable, *request.only_up, *request.only_down),
            decision=lambda model, sort: _favourable(request, model, sort)[0],
        )

    own, path = bound(sources), request.other_file
    other = bound(replace(sources, model=path, recorded=None)) if path else None
    present = {*own.spec.features, *own.spec.context.of_kind("define")}
    if other and (lacking := [feature.name for feature in other.read if feature.name not in present]):
        own = bound(sources, *lacking)
    decision = _favourable(request, own.classifier, own.spec.context.classifier(own.classifier).sort)
    found = Subject(own.spec, own.text, sources.model.name, *decision, own.names, {own.classifier: own.provenance})
    found = replace(found, tied=own.tied, loose=own.loose)
    if other is None or path is None:
        return found
    return _with_rival(found, other.spec.context.nodes[other.classifier], path, folder)


def _of_spec(request: Request, path: Path, folder: Path) -> Subject:
    spec = Spec(Source.read(path), Supplies({}, request.trust), None)
    context = spec.context
    if not context.rows:
        raise InputError(f"{path} has no data, so there is nobody to audit", hint='add `data rows = "FILE.csv"`')
    if len(request.favourable) > 1:
        raise InputError("with a spec, --favourable is one formula", hint="join them with `or`")

    def decision(option: str, written: str) -> Node:
        context.resolver().plain(node := expression(option, written), "a decision", BOOL)
        return node

    favourable = decision("--favourable", request.favourable[0])
    names = {name: name for name in context.space.named} | {name: d.feature for name, d in context.dummies.items()}
    checks = tuple(query.node for query in spec.queries if query.verb != "show")
    text = f"include {written_path(path, folder)}\n"
    words = f"“{favourable.one_line}”"
    found = Subject(
        spec, text, path.name, favourable.written, words, names, context.provenance, is_spec=True, checks=checks
    )
    if request.against is None:
        return found
    if request.other_file is None:
        return replace(found, other=decision("--against", request.against).written)
    if len(found.models) != 1:
        raise InputError("the decision does not come from one trained model, for another to replace", hint=rival.HINT)
    return _with_rival(found, context.nodes[found.models[0].name], request.other_file, folder)


def _with_rival(found: Subject, like: Node, path: Path, folder: Path) -> Subject:
    """With the model at `path` too, loaded by a statement `like` this one."""
    if not path.exists():
        raise InputError(f"there is no model at {path}")
    names, (model,) = Names(found.context), found.models
    other = rival.OtherModel(model, names.free("other"), names.free)
    text = f"{found.text}{other.statement(like, written_path(path, folder))}\n"
    spec = Spec(Source(SPEC, text, folder), Supplies({}, found.spec.supplies.trust), None)
    return replace(found, spec=spec, text=text, other=other.formula(found.decision, found.context.names))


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
