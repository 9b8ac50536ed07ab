"""From syntax trees to typed terms: names, operators and arrows.

`functions.py` has the built-in calls, and `macros.py` the quantifiers and the definitions with parameters.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import reduce
from typing import TYPE_CHECKING

from cfcheck.formula import build
from cfcheck.formula import terms as t
from cfcheck.formula.domains import BOOL, NUMBER, Categories, Sort
from cfcheck.formula.printer import Verbatim, term_text
from cfcheck.formula.rewrite import simplify
from cfcheck.formula.terms import Term, Trait
from cfcheck.runtime import limits
from cfcheck.spec import functions, literals, macros, names, sorts
from cfcheck.spec.problems import each
from cfcheck.syntax.tree import Node

if TYPE_CHECKING:
    from cfcheck.spec.context import Context

_RELATIONS = {"==": "=", "≠": "!=", "≤": "<=", "≥": ">="}
_AS_POSSIBLE = ("<~", "≼", "⪯")
_MISPLACED = {
    "set": "a set can only follow `in`",
    "record": "a record of values is not a term",
    "row": "a row is not a term: ask `at` it",
    "given": "`|` means “given”, and only inside P, share, mean and median; write `or` for a disjunction",
    "option": "this takes no options",
    "range": "a range can only follow `in`",
}


@dataclass(frozen=True)
class Departure:
    """A move to other worlds, from which `old` leads back.

    Only the move into a consequent has an antecedent. A probability there reads the whole group's counterparts.
    """

    antecedent: Term | None = None
    closeness: str = ""


@dataclass(frozen=True)
class Resolver:
    """Types the expressions of one place in a spec.

    `trail` has the arrows and goals that enclose the place, outermost first. `drawing` is set inside `P`.
    `locals` are extra names, such as an SCM's noises, and `calls` extra functions.
    With `letters`, every name is a propositional letter, and is added to it.
    `expansion` is set inside a quantifier or the body of a definition with parameters.
    """

    context: Context
    closeness: str
    trail: tuple[Departure, ...] = ()
    drawing: bool = False
    locals: Mapping[str, Term] = field(default_factory=dict, compare=False)
    calls: Mapping[str, Callable[[Node, Resolver], Term]] = field(default_factory=dict, compare=False)
    letters: dict[str, t.Var] | None = field(default=None, compare=False)
    expansion: macros.Expansion | None = field(default=None, compare=False)

    def inside(self, move: Departure = Departure()) -> Resolver:
        """The resolver for what is read one step away, where `old` leads back."""
        return replace(self, trail=(*self.trail, move), drawing=self.drawing and move.antecedent is not None)

    def open_ended(self) -> Resolver:
        """For checking a definition, in which `old` will mean whatever it means where the name is used."""
        return replace(self, trail=(Departure(),) * 8)

    def formula(self, node: Node) -> Term:
        return self.typed(node, BOOL)

    def typed(self, node: Node, sort: Sort) -> Term:
        return sorts.converted(self.term(node, sort), sort, node)

    def plain(self, node: Node, what: str, sort: Sort | None = None) -> Term:
        """A term about one world, without arrows, probabilities or analyses. `what` names its place."""
        term = self.term(node) if sort is None else self.typed(node, sort)
        if term.has(Trait.MODAL):
            raise node.error(f"{what} cannot hold arrows, probabilities, groups or analyses")
        if term.has(Trait.ROW):
            raise node.error(f"{what} cannot read a column that is not a feature")
        return term

    def constant(self, node: Node) -> Fraction:
        term = simplify(self.typed(node, NUMBER))
        if not (isinstance(term, t.Const) and isinstance(term.value, Fraction)):
            raise node.error("expected a fixed number")
        return term.value

    def antecedent(self, node: Node, what: str = "an antecedent") -> Term:
        """A formula that is read at other worlds."""
        term = self.inside().formula(node)
        if term.has(Trait.PROBABILITY):
            raise node.error(f"{what} cannot hold a probability")
        return term

    def define(self, declaration: Node) -> Term:
        name, body = declaration.children
        plainly = replace(self, locals={}, calls={}, expansion=None)
        term = self.context.once((name.text, plainly), declaration, lambda: plainly.term(body))
        return self.context.called(term, name.text)

    def term(self, node: Node, expected: Sort | None = None) -> Term:
        """`expected` only guides the reading of bare names and literals. `typed` also enforces it."""
        term = self._term(node, expected)
        if term.depth > 4 * limits.NESTING:
            raise node.error(f"with its definitions written out, this is nested more than {4 * limits.NESTING} deep")
        return term

    def _term(self, node: Node, expected: Sort | None) -> Term:
        parts = node.children
        match node.kind:
            case "name" | "string" | "number" | "truth":
                return names.leaf(node, expected, self)
            case "bracket":
                return self.term(parts[0], expected)
            case "using":
                self.context.lookup(parts[1], "closeness")
                return replace(self, closeness=parts[1].text).term(parts[0], expected)
            case "not":
                return t.Not(self.formula(parts[0]))
            case "and" | "or":
                return (t.And if node.kind == "and" else t.Or)(tuple(each(parts, self.formula)))
            case "implies":
                *conditions, last = each(parts, self.formula)
                return reduce(lambda rest, condition: t.Or((t.Not(condition), rest)), reversed(conditions), last)
            case "iff":
                sides = each(parts, self.formula)
                if self.letters is None:
                    sides = list(map(build.truth_of, sides))
                return reduce(lambda left, right: t.Compare("=", left, right), sides)
            case "choice":
                return t.If(self.formula(parts[0]), *self._alike(parts[1], parts[2], expected, sorts.converted))
            case "arrow":
                return self._arrow(node)
            case "modal":
                return self._modal(node)
            case "quantified":
                return macros.quantified(node, self)
            case "at_most" | "at_least":
                return self._bound(node, lambda inner: inner.formula(parts[1]))
            case "comparison":
                if len(parts) > 3:
                    raise parts[3].error("comparisons do not chain", "join two comparisons with `and`")
                return self._comparison(_RELATIONS.get(parts[1].text, parts[1].text), parts[0], parts[2])
            case "membership":
                return self._membership(*parts)
            case "sum" | "product":
                return self._arithmetic(parts)
            case "signed":
                if literals.number_in(node) is not None:
                    return names.leaf(node, expected, self)
                operand = self.typed(parts[1], NUMBER)
                return operand if parts[0].text == "+" else t.Math("negate", (operand,))
            case "call":
                if (defined := macros.call(node, expected, self)) is not None:
                    return defined
                term = functions.call(node, expected, self)
                spelled = isinstance(term, t.Keep | t.Call)
                return self.context.called(term, Verbatim(" ".join(node.written.split()))) if spelled else term
        raise node.error(_MISPLACED[node.kind])

    def _arrow(self, node: Node) -> Term:
        if len(node.children) > 3:
            what = "comparisons of possibility" if node.children[3].text in _AS_POSSIBLE else "would and might"
            raise node.children[3].error(f"{what} do not chain", "add brackets to say which arrow is inside")
        left, arrow, right = node.children
        if arrow.text in _AS_POSSIBLE:
            return self._as_possible(node)
        if left.kind in ("at_most", "at_least"):
            unprefixed = replace(node, children=(left.children[1], arrow, right))
            return self._bound(left, lambda inner: inner.formula(unprefixed))
        might = arrow.text in ("<>->", "◇→")
        if might and self.drawing:
            raise arrow.error("`◇→` is not allowed inside P", "write `□→`, or use `share(…)`")
        antecedent = self._supposed(left)
        consequent = self.inside(Departure(antecedent, self.closeness)).formula(right)
        would = t.Would(antecedent, t.Not(consequent) if might else consequent, self.closeness)
        return t.Not(would) if might else would

    def _modal(self, node: Node) -> Term:
        """Lewis's definitions: `◇ φ` says that some φ-world is in reach, and `□ φ` is `not ◇ not φ`."""
        operator, body = node.children
        self._require_undrawn(operator)
        formula = self._supposed(body)
        is_diamond = operator.text in ("<>", "◇")
        out_of_reach = t.Would(formula if is_diamond else t.Not(formula), t.FALSE, self.closeness)
        return self.context.called(t.Not(out_of_reach) if is_diamond else out_of_reach, Verbatim(node.one_line))

    def _as_possible(self, node: Node) -> Term:
        """`φ ≼ ψ`: no ψ-world is in reach, or φ is true at one of the closest worlds where either is."""
        left, operator, right = node.children
        self._require_undrawn(operator)
        first, second = each((left, right), self._supposed)
        loses = t.Would(t.Or((first, second)), t.Not(first), self.closeness)
        term = t.Or((t.Would(second, t.FALSE, self.closeness), t.Not(loses)))
        return self.context.called(term, Verbatim(f"({node.one_line})"))

    def _require_undrawn(self, operator: Node) -> None:
        if self.drawing:
            raise operator.error(f"`{operator.text}` is not allowed inside P", "use `share(…)`")

    def _supposed(self, node: Node) -> Term:
        """An antecedent that the closeness can take."""
        antecedent = self.antecedent(node)
        if self.letters is None:
            self.context.check_antecedent(antecedent, self.closeness, node)
        return antecedent

    def _bound(self, node: Node, body: Callable[[Resolver], Term]) -> Term:
        level = self.constant(node.children[0])
        if not 0 <= level <= 1:
            raise node.children[0].error("a probability is between 0 and 1", "for a percentage, write `%`")
        chance = functions.chance(node, self, body, lambda _: t.TRUE)
        return t.Compare("<=" if node.kind == "at_most" else ">=", chance, t.number(level))

    def _alike(
        self, left: Node, right: Node, expected: Sort | None, convert: Callable[[Term, Sort, Node], Term]
    ) -> tuple[Term, Term]:
        """Two terms that should share a sort. The one that has a sort of its own guides the other."""
        if expected is None and names.is_loose(left, self) and names.is_loose(right, self):
            expected = names.sort_of_strings(left, right)
        if expected is not None:
            return self.typed(left, expected), self.typed(right, expected)
        swapped = names.is_loose(left, self) and not names.is_loose(right, self)
        leader, follower = (right, left) if swapped else (left, right)
        led = self.term(leader)
        followed = convert(self.term(follower, led.sort), led.sort, follower)
        return (followed, led) if swapped else (led, followed)

    def _comparison(self, relation: str, left: Node, right: Node) -> Term:
        first, second = self._alike(left, right, None, lambda term, _sort, _node: term)
        if relation in ("=", "!="):
            equality = sorts.equality(first, second, left, right)
            if not isinstance(equality, t.Compare):
                self.context.called(equality, Verbatim(f"({left.written} = {right.written})"))
            return equality if relation == "=" else t.Not(equality)
        if isinstance(first.sort, Categories) and first.sort.ordered and first.sort == second.sort:
            return t.Compare(relation, first, second)
        order = t.Compare(relation, sorts.ordered(first, left), sorts.ordered(second, right))
        guarded = build.conjunction([*map(build.free_of_special, order.children), order])
        return (
            order if guarded is order else self.context.called(guarded, Verbatim(term_text(order, self.context.names)))
        )

    def _membership(self, subject: Node, values: Node) -> Term:
        if values.kind == "set":
            return t.Or(tuple(each(values.children, lambda value: self._comparison("=", subject, value))) or (t.FALSE,))
        low, high, step = values.children
        tests = [self._comparison(">=", subject, low), self._comparison("<=", subject, high)]
        if step:
            offset = t.Math("-", (self.typed(subject, NUMBER), self.typed(low, NUMBER)))
            tests.append(t.Compare("=", t.Math("mod", (offset, self.typed(step, NUMBER))), t.number(0)))
        return t.And(tuple(tests))

    def _arithmetic(self, parts: tuple[Node, ...]) -> Term:
        first, *rest = each(parts[::2], lambda part: self.typed(part, NUMBER))
        operations = [part.text.replace("−", "-") for part in parts[1::2]]
        steps = list(zip(operations, rest, strict=True))
        if len(set(operations)) == 1:
            return t.Math(operations[0], (first, *rest))
        if len(steps) > 8 and operations[0] in "+-":
            # One flat sum, so that a long score card is not deeply nested.
            return t.Math("+", (first, *(term if sign == "+" else t.Math("negate", (term,)) for sign, term in steps)))
        return reduce(lambda left, step: t.Math(step[0], (left, step[1])), steps, first)
