"""Everything that a spec declares. Declarations may come in any order, so each is resolved when first needed."""

from __future__ import annotations

import copy
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from cfcheck.closeness.protocol import Closeness
from cfcheck.evaluate.analysis import Analysis
from cfcheck.evaluate.evaluator import Evaluator
from cfcheck.evaluate.everything import Everything
from cfcheck.explain import find_analysis
from cfcheck.formula import build
from cfcheck.formula.domains import BOOL, NUMBER, Domain, extras
from cfcheck.formula.points import Points
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.terms import Cells, Column, Term, Trait, Var
from cfcheck.formula.valuation import Valuation
from cfcheck.model.groups import Listed, Population, Sample, row_tag
from cfcheck.model.space import Space
from cfcheck.runtime import limits
from cfcheck.runtime.errors import InputError, did_you_mean
from cfcheck.search.cost import Cost
from cfcheck.spec import backends, classifiers, dummies, groups, literals
from cfcheck.spec.data import Data, common_sort
from cfcheck.spec.inference import FeatureFacts, numbers_in_worlds
from cfcheck.spec.problems import Problems, each
from cfcheck.spec.resolver import Resolver
from cfcheck.syntax.tree import Node

if TYPE_CHECKING:
    from cfcheck.classifiers.knowledge import Known
    from cfcheck.classifiers.provenance import Provenance
    from cfcheck.explain.letters.declared import FactorGroup
    from cfcheck.spec.trained import LoadedModel

Meaning = TypeVar("Meaning")

# The name of `l1()` in a spec that declares no closeness. No name that can be written is empty.
IMPLICIT = ""
_NAMED = ("data", "classifier", "define", "world", "group", "closeness", "explainee")


@dataclass(frozen=True)
class Supplies:
    """Live frames and models, by the file names that they stand in for, and whether code may be run.

    With `confirm`, a model's file is held against its library if that is installed. With `fallback`, an estimator that
    no reader takes is opaque. `infer` alone gives the domain of each column that is not declared, to rerun a stored
    audit in the space that it was made in.
    """

    objects: Mapping[str, object] = field(default_factory=dict)
    trust: bool = False
    confirm: bool = True
    fallback: bool = False
    infer: Callable[[str, Sequence[Data]], Domain] | None = None


class Context:
    """`inferred` names the features that are not declared, and `listed` has the values of those that are a list of
    numbers. `known` is what the models know of the features."""

    space: Space

    def __init__(self, statements: Sequence[Node], supplies: Supplies) -> None:
        self.statements, self.supplies = statements, supplies
        self.nodes: dict[str, Node] = {}
        self.dummies: dict[str, dummies.Dummy] = {}
        self.readings: dict[str, LoadedModel] = {}
        self.known: list[tuple[str, Known]] = []
        # The evaluator holds the running query's state, so one query runs at a time.
        self.lock = threading.RLock()
        self._resolving: dict[Hashable, Node] = {}

        problems = Problems()
        declared = self._declare(problems)
        problems.report()
        self.default_closeness = next(iter(self.of_kind("closeness")), IMPLICIT)
        self._trained = [name for name in self.of_kind("classifier") if classifiers.is_trained(self.nodes[name])]
        self._read_tables(declared, problems)
        self._resolve({})

    def reaching(self, beyond: Mapping[str, Sequence[Fraction]]) -> Context:
        """The same declarations, with inferred ranges that also have these numbers. Distances keep their scale."""
        wider = copy.copy(self)
        wider.readings = dict(self.readings)
        wider._resolve(beyond)
        return wider

    @property
    def rows(self) -> dict[str, Sample]:
        """The members of each data group."""
        return self._cached(
            Sample, lambda: dict(each(self.data.values(), lambda data: (data.name, data.sample(self.space.features))))
        )

    @property
    def factors(self) -> tuple[FactorGroup, ...]:
        return tuple(self.factor(statement) for statement in self.statements if statement.kind == "factor")

    @property
    def protected(self) -> frozenset[Var]:
        from cfcheck.spec import factors

        return self._cached(factors.protected, lambda: factors.protected(self))

    @property
    def provenance(self) -> dict[str, Provenance]:
        """How each trained classifier was read."""
        return {name: reading.provenance for name, reading in self.readings.items()}

    def feature(self, name: str) -> Var | None:
        """The feature that a user means: `sex` for its dummy `sex_m`, or `sex_m` for `sex` if it is the only dummy."""
        found = self.space.named.get(self.dummies[name].feature if name in self.dummies else name)
        return found or dummies.lone(name, self.space.features, [rows.points.codes for rows in self.rows.values()])

    def columns_of(self, feature: str) -> tuple[str, ...]:
        """The columns of the tables that make a feature."""
        own = [feature] if any(feature in data.table.columns for data in self.data.values()) else []
        return (*own, *(name for name, dummy in self.dummies.items() if dummy.feature == feature))

    def dummy(self, name: str) -> Term:
        """A one-hot column, as a term of its feature."""
        dummy = self.dummies[name]
        return self.called(dummy.term(self.space.named[dummy.feature]), name)

    def of_kind(self, *kinds: str) -> list[str]:
        return [name for name, node in self.nodes.items() if node.kind in kinds]

    def once(self, key: Hashable, node: Node, resolve: Callable[[], Meaning]) -> Meaning:
        """The declaration's meaning, or its error, worked out a single time."""
        if key not in self._done:
            if node in self._resolving.values():
                chain = list(self._resolving.values())
                names = [step.children[0].text for step in [*chain[chain.index(node) :], node]]
                raise node.children[0].error(f"`{names[0]}` is defined in terms of itself: {' → '.join(names)}")
            if len(self._resolving) > limits.NESTING:
                raise node.error(f"declarations build on one another more than {limits.NESTING} deep")
            self._resolving[key] = node
            try:
                self._done[key] = resolve()
            except InputError as error:
                self._done[key] = error.at(node.place)
            finally:
                del self._resolving[key]
        done: Meaning | InputError = self._done[key]
        if isinstance(done, InputError):
            raise InputError.of(done.diagnostics)
        return done

    def is_resolving(self, name: str) -> bool:
        return self.nodes[name] in self._resolving.values()

    def lookup(self, name: Node, *kinds: str) -> Node:
        """The declaration of a name, which must be of one of these kinds."""
        node = self.nodes.get(name.text) if name.kind == "name" else None
        if node is None or node.kind not in kinds:
            wanted = " or ".join(kind for kind in kinds if kind != "data")
            hint = did_you_mean(name.text, self.of_kind(*kinds))
            raise name.error(f"`{name.text or name.written}` is not a declared {wanted}", hint)
        return node

    def called(self, term: Term, name: str) -> Term:
        """The term, which messages will call by this name."""
        if term.children:
            self.names.setdefault(term, name)
        return term

    def resolver(self, closeness: str | None = None) -> Resolver:
        return Resolver(self, self.default_closeness if closeness is None else closeness)

    def closeness(self, name: str) -> Closeness:
        if name == IMPLICIT:
            return self._cached(name, lambda: backends.norms.implicit(self))
        node = self.nodes[name]
        return self.once(name, node, lambda: backends.declare(node, self))

    def robust_cost(self, closeness: str) -> Cost | None:
        """The closeness's norm on the percentile scale, unless it is no norm or has a scale of the spec's choosing."""
        return self._cached((Cost, closeness), lambda: backends.norms.robust(self.nodes.get(closeness), self))

    def factor(self, statement: Node) -> FactorGroup:
        from cfcheck.spec import factors

        return self.once(statement, statement, lambda: factors.declare(statement, self))

    def check_antecedent(self, antecedent: Term, closeness: str, node: Node) -> None:
        if antecedent.has(Trait.ARROW) and not self.closeness(closeness).nests_antecedents:
            raise node.error(f"under the closeness `{closeness}`, an antecedent cannot hold an arrow")

    def classifier(self, name: str) -> Term:
        node = self.nodes[name]
        return self.once(name, node, lambda: classifiers.declare(node, self))

    def world(self, name: str) -> Points:
        node = self.nodes[name]
        return self.once(name, node, lambda: groups.named_world(node, self))

    def group(self, name: str) -> Population:
        """The members of a world, a data group, a group, an SCM or `all`."""
        node = self.nodes.get(name)
        if node is None:
            return self.all
        if node.kind == "group":
            return self.once(name, node, lambda: groups.declared(node, self))
        return self._cached((Population, name), lambda: groups.declared(node, self))

    def analysis(self, name: str) -> Analysis:
        found = self._cached((Analysis, name), lambda: find_analysis(name))
        assert found is not None
        return found

    def column(self, name: str) -> Column | None:
        """A column that is set apart from the features, or `row`."""
        return self._cached((Column, name), lambda: self._column(name))

    @property
    def all(self) -> Population:
        """Every possible world: those of the default closeness if it says which there are."""
        node = self.nodes.get(self.default_closeness)
        own = self.closeness(self.default_closeness).population if node and backends.may_have_worlds(node) else None
        return own or self.everything

    @property
    def everything(self) -> Everything:
        """The whole space, weighted by the measure."""
        return self._cached(Everything, self._everything)

    def weigh(self, points: Points, judge: Valuation) -> Rationals | None:
        """The weights that `all` gives to these worlds, or None if it weighs them equally."""
        if isinstance(self.all, Everything | Listed):
            return self.everything.weights(points, judge)
        return groups.weights_in(self.all, points, self)

    def _cached(self, key: Hashable, make: Callable[[], Meaning]) -> Meaning:
        if key not in self._done:
            self._done[key] = make()
        return self._done[key]  # type: ignore[no-any-return]

    def _everything(self) -> Everything:
        others = [*self.data, *(name for name in self.of_kind("closeness") if backends.is_causal(self.nodes[name]))]
        unweighted = None
        if others and not any(statement.kind == "measure" for statement in self.statements):
            asked = " or ".join(
                f"`at {name}`" for name in others if name in self.data or self.closeness(name).population
            )
            unweighted = InputError(
                "this probability would weigh every possible input equally, which is rarely meant",
                hint=f"{f'ask {asked}, or ' if asked else ''}declare `measure uniform` or `measure by …`",
            )
        return Everything(self.judge, [sample.points.codes for sample in self.rows.values()], unweighted)

    def _column(self, name: str) -> Column | None:
        sources = [data for data in self.data.values() if name in data.apart]
        if sources:
            sort = common_sort(name, sources)
            return Column(name, sort, Cells({row_tag(data.name): data.recoded(name, sort) for data in sources}))
        if name == "row" and self.data:
            numbers = {row_tag(d.name): np.arange(d.table.rows, dtype=np.float64) for d in self.data.values()}
            return Column(name, NUMBER, Cells(numbers))
        return None

    def _declare(self, problems: Problems) -> dict[Node, dict[str, Domain]]:
        """Register every name, and give the features that each statement declares."""
        features: dict[Node, dict[str, Domain]] = {}
        first: dict[str, Node] = {}
        for statement in self.statements:
            with problems.at(statement):
                named = [statement.children[0]] if statement.kind in _NAMED else []
                if statement.kind == "feature":
                    named = list(statement.children[0].children)
                    features[statement] = dict.fromkeys((n.text for n in named), literals.declared(statement))
                elif statement.kind == "closeness":
                    features[statement] = dict(backends.features(statement))
                for name in named:
                    if name.text in first or (name.text == "all" and statement.kind != "feature"):
                        earlier = f", at {first[name.text].place}" if name.text in first else ""
                        raise name.error(f"`{name.text}` is already declared{earlier}")
                    first[name.text] = name
                if statement.kind in _NAMED:
                    self.nodes[named[0].text] = statement
        return features

    def _read_tables(self, by_statement: Mapping[Node, Mapping[str, Domain]], problems: Problems) -> None:
        """Gather what the spec and its tables say of each feature, in the order in which they first name them."""
        declared: dict[str, Domain] = {}
        for statement, features in by_statement.items():
            for name, domain in features.items():
                with problems.at(statement):
                    if declared.setdefault(name, domain) != domain:
                        raise InputError(f"the feature `{name}` is declared twice, with different domains")
        options = (classifiers.option(self.nodes[name], "recorded") for name in self._trained)
        recorded = {column.text for column in options if column} - declared.keys()
        defined, tables = set(self.of_kind("define")), []
        for node in map(self.nodes.__getitem__, self.of_kind("data")):
            with problems.at(node):
                given = self.supplies.objects.get(node.children[1].text)
                tables.append(Data.read(node, declared, defined, recorded, given))
        problems.report()
        if tables and not self.supplies.infer:
            tables, self.dummies = dummies.merged(tables, declared, self.nodes)
        self.data = {data.name: data for data in tables}

        sources: dict[str, list[Data]] = defaultdict(list)
        stepless: set[str] = set()
        for statement in self.statements:
            for name in by_statement.get(statement, ()):
                sources.setdefault(name, [])
            if statement.kind == "data":
                for name in (data := self.data[statement.children[0].text]).columns:
                    sources[name].append(data)
            elif statement.kind == "feature" and (written := statement.children[1]).kind == "real":
                stepless.update(() if written.children[0].children[2] else by_statement[statement])
        in_worlds = numbers_in_worlds(self.statements) if self.data else {}
        self.inferred = frozenset(sources.keys() - declared.keys())
        if infer := self.supplies.infer:
            self.evidence = {n: FeatureFacts(n, (), (), declared.get(n) or infer(n, own)) for n, own in sources.items()}
        else:
            self.evidence = {
                name: FeatureFacts(name, own, in_worlds.get(name, ()), declared.get(name), name in stepless)
                for name, own in sources.items()
            }

    def _resolve(self, beyond: Mapping[str, Sequence[Fraction]]) -> None:
        problems = Problems()
        self._settle(beyond)
        self.rows  # noqa: B018 (a row outside its domains is the first thing to report)
        self._constrain(problems)
        for name, node in self.nodes.items():
            with problems.at(node):
                if node.kind == "define":
                    self.resolver().open_ended().define(node)
                elif node.kind in ("classifier", "world", "group", "closeness"):
                    getattr(self, node.kind)(name)
        for statement in self.statements:
            with problems.at(statement):
                if statement.kind == "factor":
                    self.factor(statement)
        problems.report()
        groups.check_worlds(self, problems)
        problems.report()
        if self.readings:
            from cfcheck.spec import agreement

            each(self.readings, lambda name: agreement.check(name, self))

    def _settle(self, beyond: Mapping[str, Sequence[Fraction]]) -> None:
        """Find the features. A model is read for domains that what it knows may change, so this goes round until none
        does. A model is read again only if its reading does not hold for the new domains."""
        features = None
        while True:
            known = defaultdict(list)
            for name, found in self.known:
                known[name].append(found)
            work = [(own, known[name], beyond.get(name, ())) for name, own in self.evidence.items()]
            settled = dict(zip(self.evidence, each(work, lambda given: FeatureFacts.settled(*given)), strict=True))
            self.listed = {name: values for name, (_, values) in settled.items() if values}
            before, features = features, tuple(Var(i, name, own[0]) for i, (name, own) in enumerate(settled.items()))
            if features == before:
                return
            self.space, self.judge = Space(features), Evaluator(self, self.analysis)
            self.names: dict[Term, str] = {}
            self._done: dict[Hashable, Any] = {}
            for name in self._trained:
                with suppress(InputError):  # It is kept, and reported with the other declarations' errors.
                    self.classifier(name)

    def _constrain(self, problems: Problems) -> None:
        self.constraints: dict[Term, Node] = {}
        measures = [statement for statement in self.statements if statement.kind == "measure"]
        measure = None
        for statement in self.statements:
            with problems.at(statement):
                if statement.kind == "constraint":
                    formula = self.resolver().plain(statement.children[0], "a constraint", BOOL)
                    self.constraints.update(dict.fromkeys(build.conjuncts(formula), statement))
                elif statement.kind == "feature" and (values := literals.listed_numbers(statement.children[1])):
                    for name in statement.children[0].children:
                        self.listed[name.text] = tuple(values)
                        self.constraints[self._listing(name.text)] = statement
                elif statement in measures[1:]:
                    raise statement.error("a spec has only one measure")
                elif statement.kind == "measure" and statement.children:
                    measure = self.resolver().plain(statement.children[0], "a measure", NUMBER)
        for own, codes in self.listed.items():
            if own in self.inferred and len(codes) < self.space.named[own].domain.size:
                # The table stands for the `feature` statement that would list them.
                self.constraints[self._listing(own)] = replace(self.evidence[own].tables[0].node, kind="feature")
        self.space = replace(self.space, constraints=tuple(self.constraints), measure=measure)

    def _listing(self, name: str) -> Term:
        feature = self.space.named[name]
        codes = [*map(float, self.listed[name]), *extras(feature.domain)]
        return build.disjunction(build.has_code(feature, code) for code in codes)
