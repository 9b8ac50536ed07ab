"""The words that can be written in a spec, for completion and for help."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import chain

from cfcheck.evaluate.analysis import REQUIRED, Parameter
from cfcheck.explain import every_analysis
from cfcheck.formula.domains import Categories, Domain, Sort
from cfcheck.formula.terms import TRUE
from cfcheck.spec.context import Context
from cfcheck.spec.functions import BUILT_IN
from cfcheck.spec.literals import described
from cfcheck.syntax.quoting import quote_category, quote_name, unquote
from cfcheck.workbench.outline import Declaration

_WOULD = "ψ □→ φ: φ is true at every closest world where ψ is."
_MIGHT = "ψ ◇→ φ: φ is true at some closest world where ψ is."
_ARROWS = {"□→": _WOULD, "☐→": _WOULD, "[]->": _WOULD, "◇→": _MIGHT, "<>->": _MIGHT}
_ARROWS |= dict.fromkeys(("□", "☐", "[]"), "□ φ: φ is true at every world in reach.")
_ARROWS |= dict.fromkeys(("◇", "<>"), "◇ φ: φ is true at some world in reach.")
_ARROWS |= dict.fromkeys(("≼", "⪯", "<~"), "φ ≼ ψ: no world where ψ is true is closer than every world where φ is.")
_LOAD_OPTIONS = {
    "inputs": "inputs: {age, sex_male}: the inputs in order, for a model that does not name them.",
    "codes": "codes: {sex: {f: 0, m: 1}}: the numbers that the model was given for a column's categories.",
    "recorded": "recorded: COLUMN: the decisions or scores that were really given. The model must agree with them.",
    "threshold": "threshold: {approved: 0.7}: the least score for that label.",
    "opaque": "opaque: true: only ask the estimator, without reading it.",
    "function": 'function: "name": which function of a Python file is the model.',
    "batch": "batch: true: the Python function takes many rows at once.",
    "rounds": 'rounds: "best" or "all": which trees of an XGBoost file to use, after early stopping.',
    "output": 'output: "points": a scorecard\'s points, as a regressor.',
    "steps": "steps: {own: {pay, ratio}}: the outputs of a pipeline step of your own, each a feature or a define.",
}
_KEYWORDS = {
    "feature": "Declares a dimension of the space: bool, {x, y}, ordered {low, high}, 0..200 step 10, real 0..1.",
    "real": "real 0..1: every number in the range is possible. A closest change lands on its steps if it can.",
    "special": "special {-7, -8}: codes such as “no record”. They fail every order comparison, as `missing` does.",
    "constraint": "Only assignments that satisfy this formula are worlds.",
    "data": "Declares a table's rows as a group, and its columns as features.",
    "classifier": "Declares a rule or a trained model.",
    "define": "Declares an abbreviation, which is recomputed at every world. It may take parameters: helps(f).",
    "premises": "Names a list of formulas, which a query `in` a logic can then assume.",
    "forall": "forall f in {a, b}: φ: φ is true with each of these features, values or terms put for f.",
    "exists": "exists f in {a, b}: φ: φ is true with one of these features, values or terms put for f.",
    "world": "Declares one world.",
    "group": "Declares a weighted set of worlds.",
    "measure": "Sets the weights of `all`.",
    "closeness": "Declares how counterparts are chosen. The first one is the default.",
    "factor": "Groups features into one reason for a refusal, with its code and wording.",
    "explainee": "Declares what the person who asks for an explanation attends to.",
    "include": "Takes in another file's declarations.",
    "check": "Passes when the formula is true.",
    "refute": "Passes when the formula is false.",
    "show": "Reports the values of terms.",
    "at": "The world or group that a query is about.",
    "each": "Makes every member a group of its own.",
    "where": "Keeps the members at which a formula is true.",
    "using": "Chooses the closeness.",
    "with": "The same world, with some values changed.",
    "except": "Columns that are not features. A formula can still read them at a row.",
    "all": "Every possible world.",
    "missing": "The value of an empty cell. It equals only itself. After a domain, `or missing` makes it possible.",
    "load": f"A trained model, from a file. Options: {', '.join(_LOAD_OPTIONS)}.",
    **_LOAD_OPTIONS,
    "counterparts": "The group that a formula moves another group to.",
    **{
        norm: f"The closeness of the {norm} norm. Options: weights, scale, ties." for norm in ("l0", "l1", "l2", "linf")
    },
    "metric": "The closeness given by a term over the features and `old`.",
    "spheres": "A closeness that ranks named worlds from each world.",
    "scm": "The closeness of a structural causal model.",
    "transport": "The closeness of optimal transport within a population.",
    **dict.fromkeys(("and", "or", "not", "if", "then", "else", "in", "true", "false", "bool", "ordered", "step"), ""),
    **dict.fromkeys(("weight", "noise", "uniform", "by", "residual", "fit", "bernoulli"), ""),
}

_NAME = r"`[^`\n]+`|\w+"
_TOKEN = re.compile(rf'#.*|"(?:[^"\\]|\\.)*"?|`[^`]*`?|\w+|{"|".join(map(re.escape, _ARROWS))}')
_BEFORE_A_VALUE = re.compile(rf"({_NAME})\s*(?:==?|!=|≠|[<>]=?|[≤≥:]|(?:\bin|∈)\s*\{{(?:[^{{}}]*,)?)\s*$")
_CONTEXT_CHARACTERS = 300


@dataclass(frozen=True)
class Word:
    """`written` is how a spec writes it, and `values` are those that it can be compared with."""

    written: str
    kind: str
    detail: str = ""
    summary: str = ""
    values: tuple[str, ...] = ()


class Vocabulary:
    def __init__(self, declared: Mapping[str, Declaration], context: Context | None) -> None:
        self.own: dict[str, Word] = {}
        for word in chain(_loaded_words(context) if context else (), map(_declared_word, declared.values())):
            self.own.setdefault(unquote(word.written), word)

    def lookup(self, name: str) -> Word | None:
        return self.own.get(name) or _language().get(name)

    def completions(self, before: str) -> tuple[int, list[Word]]:
        """Given a line up to the cursor, where the word being typed starts, and what it could become."""
        last = token_at(before, len(before))
        start, typed = (last.start(), last[0]) if last and last[0] not in _ARROWS else (len(before), "")
        compared = _BEFORE_A_VALUE.search(before, max(0, start - _CONTEXT_CHARACTERS), start)
        owner = self.own.get(unquote(compared[1])) if compared else None
        values = [Word(quote_category(value), "value", owner.written) for value in owner.values] if owner else []
        others = [*self.own.values(), *(word for name, word in _language().items() if name not in _ARROWS)]
        words = values if typed.startswith('"') or (values and not typed) else values + others
        prefix = typed.lstrip('`"').casefold()
        return start, [word for word in words if unquote(word.written).casefold().startswith(prefix)]


def token_at(line: str, column: int) -> re.Match[str] | None:
    """The name, string, arrow or comment that touches this position."""
    return next((token for token in _TOKEN.finditer(line) if token.start() <= column <= token.end()), None)


def built_in_terms() -> Iterator[Word]:
    """The functions and the analyses. `docs/terms.md` is written from these."""
    for name, (arguments, summary) in BUILT_IN.items():
        yield Word(name, "function", f"{name}({arguments})", summary)
    for analysis in every_analysis():
        arguments = ", ".join(map(_argument, analysis.parameters))
        yield Word(analysis.name, "function", f"{analysis.name}({arguments})", analysis.summary)


def _argument(parameter: Parameter) -> str:
    name, default = f"{{{parameter.name}}}" if parameter.many else parameter.name, parameter.default
    if default is REQUIRED:
        return name
    return f"[{name}]" if default in (None, ()) else f"[{name}: {'true' if default is TRUE else str(default).lower()}]"


@cache
def _language() -> dict[str, Word]:
    keywords = (Word(name, "keyword", name, summary) for name, summary in (_KEYWORDS | _ARROWS).items())
    return {word.written: word for word in chain(keywords, built_in_terms())}


def _declared_word(declared: Declaration) -> Word:
    statement = declared.statement
    listed = statement.children[1].walk() if statement.kind in ("feature", "classifier") else ()
    values = tuple(member.text for node in listed if node.kind == "set" for member in node.children if member.text)
    return Word(quote_name(declared.name.text), statement.kind, statement.written, values=values)


def _loaded_words(context: Context) -> Iterator[Word]:
    """What only the tables and the models tell."""
    for feature in context.space.features:
        name = quote_name(feature.name)
        yield Word(name, "feature", f"feature {name} : {described(feature.domain)}", values=_values(feature.domain))
    for data in context.data.values():
        for column in sorted(data.apart):
            summary = f"A column of `{data.name}` that is not a feature."
            yield Word(
                quote_name(column), "column", quote_name(column), summary, _values(data.table.columns[column].sort)
            )
    for name in context.of_kind("classifier"):
        values = _values(context.classifier(name).sort)
        yield Word(quote_name(name), "classifier", context.nodes[name].written, values=values)
        for label in values:
            yield Word(quote_name(label), "label", f"{quote_name(name)} = {quote_category(label)}")


def _values(domain: Domain | Sort) -> tuple[str, ...]:
    return domain.names if isinstance(domain, Categories) and not domain.boolean else ()
