"""What is left of a quantifier once it is written out as an `And` or an `Or`: a name that knows its instances."""

from __future__ import annotations

from cfcheck.formula.printer import Verbatim


class Quantified(Verbatim):
    """`bindings` has a text such as `f = income` for each operand of the term that goes by this name."""

    bindings: tuple[str, ...]
