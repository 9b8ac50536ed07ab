"""Terms and values in the notation of a spec."""

from __future__ import annotations

import math
from collections.abc import Mapping
from decimal import Decimal, localcontext
from fractions import Fraction

from cfcheck.formula import terms as t
from cfcheck.formula.domains import BOOL
from cfcheck.formula.rationals import nearest_float
from cfcheck.syntax.quoting import quote_category, quote_name

_CHOICE, _IFF, _IMPLIES, _ARROW, _OR, _AND, _PREFIX, _COMPARE, _SUM, _PRODUCT, _SIGN, _ATOM = range(12)
_LONGEST = 2000
# A fraction with a smaller denominator is shown as it is.
_SHORT = 1000


class Verbatim(str):
    """A name for a term that is the text which the user wrote for it, and needs no quotes."""


def literal_text(value: object) -> str:
    """A value exactly, as a spec would write it."""
    if value is None:
        return "missing"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return quote_category(value)
    if isinstance(value, Fraction):
        if max(value.numerator.bit_length(), value.denominator.bit_length()) > 2000:
            return literal_text(nearest_float(value))
        if pow(10, value.denominator.bit_length(), value.denominator):
            return str(value)
        with localcontext(prec=4000):
            return format(Decimal(value.numerator) / value.denominator, "f")
    if isinstance(value, float):
        return f"{value:.9g}" if math.isfinite(value) else "infinite" if value > 0 else "-infinite"
    return str(value)


def value_text(value: object) -> str:
    """A value for a reader: a short fraction comes with its decimals, and a long one is rounded."""
    text = literal_text(value)
    if isinstance(value, Fraction) and "/" in text and value.denominator < _SHORT and len(text) <= 13:
        return f"{text} ≈ {nearest_float(value):.6g}"
    if isinstance(value, Fraction) and ("/" in text or len(text) > 22):
        return f"≈ {_rounded(nearest_float(value))}"
    return f"≈ {text}" if isinstance(value, float) and math.isfinite(value) else text


def _rounded(number: float) -> str:
    """To three digits, or more where the last would be 0: 0.79996 must not read as 0.8 beside a bound of 0.8."""
    fewest = len(f"{abs(number):.0f}") if 1000 <= abs(number) < 1e15 else 3
    digits = next((n for n in range(fewest, 17) if not f"{number:.{n - 1}e}".partition("e")[0].endswith("0")), fewest)
    return f"{number:.{digits}g}"


def world_text(world: Mapping[str, object]) -> str:
    return "{" + ", ".join(f"{quote_name(name)}: {literal_text(value)}" for name, value in world.items()) + "}"


def changes_text(before: Mapping[str, object], after: Mapping[str, object]) -> str:
    """The features of `after` whose values are not those in `before`."""
    changed = [name for name, value in after.items() if before[name] != value]
    moves = [f"{quote_name(name)}: {literal_text(before[name])} → {literal_text(after[name])}" for name in changed]
    return ", ".join(moves) or "nothing changes"


def term_text(term: t.Term, names: Mapping[t.Term, str] | None = None) -> str:
    """`names` has the subterms that the spec abbreviates."""
    return _Printer(names or {}).text(term, _CHOICE)


class _Printer:
    def __init__(self, names: Mapping[t.Term, str]) -> None:
        self.names = names
        self.done: dict[t.Term, tuple[str, int]] = {}

    def text(self, term: t.Term, context: int = _CHOICE) -> str:
        if term not in self.done:
            if (name := self.names.get(term)) is None:
                text, level = self._written(term)
            else:
                text, level = name if isinstance(name, Verbatim) else quote_name(name), _ATOM
            self.done[term] = (text if len(text) <= _LONGEST else text[:_LONGEST] + " …", level)
        text, level = self.done[term]
        return text if level >= context else f"({text})"

    def _joined(self, joint: str, terms: tuple[t.Term, ...], level: int) -> tuple[str, int]:
        return f" {joint} ".join([self.text(term, level + 1) for term in terms]), level

    def _call(self, name: str, *arguments: t.Term) -> tuple[str, int]:
        return f"{name}({', '.join([self.text(argument) for argument in arguments])})", _ATOM

    def _given(self, name: str, body: t.Term, given: t.Term) -> tuple[str, int]:
        return f"{name}({self.text(body)}{'' if given is t.TRUE else ' | ' + self.text(given)})", _ATOM

    def _written(self, term: t.Term) -> tuple[str, int]:
        match term:
            case t.Const(value):
                text = literal_text(value)
                return text, _PRODUCT if isinstance(value, Fraction) and "/" in text else _ATOM
            case t.Var(name=name) | t.Column(name) | t.Rule(name) | t.Predict(name) | t.Member(name):
                return quote_name(name), _ATOM
            case t.Not(t.Would(antecedent, t.Not(consequent))):
                return self._joined("◇→", (antecedent, consequent), _ARROW)
            case t.Not(t.Compare("=", left, right) as equality) if equality not in self.names:
                return self._joined("!=", (left, right), _COMPARE)
            case t.Not(body):
                return f"not {self.text(body, _PREFIX)}", _PREFIX
            case t.Or((t.Not(condition), consequence)):
                return self._joined("->", (condition, consequence), _IMPLIES)
            case t.And((only,)) | t.Or((only,)):
                return self.text(only, _ATOM), _ATOM
            case t.And(terms):
                return self._joined("and", terms, _AND)
            case t.Or(terms):
                return self._joined("or", terms, _OR)
            case t.Would(antecedent, consequent):
                return self._joined("□→", (antecedent, consequent), _ARROW)
            case t.Had(antecedent, consequent):
                return self._call("had", antecedent, consequent)
            case t.Compare("=", left, right) if left.sort == BOOL and not isinstance(right, t.Const | t.Old):
                return self._joined("<->", (left, right), _IFF)
            case t.Compare(relation, left, right):
                return self._joined(relation, (left, right), _COMPARE)
            case t.If(condition, then, otherwise):
                return f"if {self.text(condition)} then {self.text(then)} else {self.text(otherwise)}", _CHOICE
            case t.Math("negate", (only,)):
                return f"-{self.text(only, _ATOM)}", _SIGN
            case t.Math("+" | "-" | "*" | "/" as operation, terms):
                return self._joined(operation, terms, _SUM if operation in "+-" else _PRODUCT)
            case t.Math(operation, terms):
                return self._call(operation, *terms)
            case t.Keep(kept):
                return self._call("same", *kept)
            case t.Changes():
                return "changes()", _ATOM
            case t.Score(prediction, label):
                labels = getattr(prediction.labels, "names", ())
                return f"score({self.text(prediction)}, {quote_category(labels[label])})", _ATOM
            case t.Chance(t.Alone(body), given):
                return self._given("share", body, given.body if isinstance(given, t.Alone) else given)
            case t.Chance(body, given):
                return self._given("P", body, given)
            case t.Average(kind, t.Observe(body, given)):
                return self._given(kind, body, given)
            case t.Average(kind, path):
                return self._call(kind, path)
            case t.Alone(body) | t.Observe(body):
                return self.text(body, _ATOM), _ATOM
            case t.Call(name, arguments):
                return self._call(name, *(value for _, value in arguments if isinstance(value, t.Term)))
        return self._call(type(term).__name__.lower(), *term.children)
