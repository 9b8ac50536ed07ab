"""A second model in the place of the audited one."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace

from cfcheck.formula.domains import Categories
from cfcheck.formula.printer import term_text
from cfcheck.formula.terms import Compare, Const, Predict, Rule, Term, Trait
from cfcheck.runtime.errors import InputError
from cfcheck.syntax.quoting import quote_category, quote_name, quote_string
from cfcheck.syntax.tree import Node

HINT = "declare the other model in the spec, and give --against the formula for its favourable decision"


class OtherModel:
    """It has labels of its own, since a label that two classifiers share is no longer a formula."""

    def __init__(self, model: Predict, name: str, free: Callable[[str], str]) -> None:
        self.model, self.name, sort = model, name, model.labels
        self.labels: dict[str, str] = {}
        if isinstance(sort, Categories) and not sort.boolean and not all(map(str.isdecimal, sort.names)):
            self.labels = {label: free(f"other_{label}") for label in sort.names}
            sort = replace(sort, names=tuple(self.labels.values()))
        self.prediction = Predict(name, model.model, model.inputs, sort)

    def statement(self, like: Node, path: str) -> str:
        """A `classifier` statement with the labels and the options of another, but for what was recorded."""
        _, labels, call = like.children
        if not self.labels:
            sort = labels.written if labels else ""
        elif labels:
            sort = self._relabelled(labels)
        else:
            sort = "{" + ", ".join(f"{self._label(label)}: {quote_string(label)}" for label in self.labels) + "}"
        options = [
            f", {key.written}: {self._relabelled(value) if key.text == 'threshold' else value.written}"
            for key, value in (option.children for option in call.children if option.kind == "option")
            if key.text != "recorded"
        ]
        return f"classifier {quote_name(self.name)}{f' : {sort}' * bool(sort)} = load({path}{''.join(options)})"

    def formula(self, decision: Term, names: Mapping[Term, str]) -> str:
        """The decision, as this model makes it."""

        def moved(term: Term) -> Term:
            match term:
                case Rule() if term.has(Trait.TRAINED):
                    raise InputError(f"the rule `{term.name}` cannot be given another model", hint=HINT)
                case Compare(relation, left, right) if self.model in (left, right):
                    return Compare(relation, *map(compared, (left, right)))
            return self.prediction if term is self.model else term.map(moved)

        def compared(side: Term) -> Term:
            is_label = isinstance(side, Const) and side.value in self.labels
            return Const(self.labels[side.value], self.prediction.labels) if is_label else moved(side)  # type: ignore[attr-defined]

        return term_text(moved(decision), {term: name for term, name in names.items() if not term.has(Trait.TRAINED)})

    def _label(self, label: str) -> str:
        return quote_category(self.labels[label])

    def _relabelled(self, node: Node) -> str:
        """A list of labels, or a record whose keys are labels."""
        if node.kind == "ordered":
            return f"ordered {self._relabelled(node.children[0])}"
        if node.kind == "entry":
            return f"{self._relabelled(node.children[0])}: {node.children[1].written}"
        if node.kind in ("set", "record"):
            return "{" + ", ".join(map(self._relabelled, node.children)) + "}"
        return self._label(node.text) if node.text in self.labels else node.written
