"""The table of engines, in the order in which they are tried, with what each takes.

An engine is the module of its name, with a function `prepare(problem) -> Search`.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from cfcheck.classifiers.forms import Network, TreeEnsemble
from cfcheck.formula.terms import Trait
from cfcheck.runtime import limits
from cfcheck.runtime.errors import InputError, did_you_mean
from cfcheck.runtime.trace import Trace
from cfcheck.search.moves import models_read, terms_of
from cfcheck.search.protocol import Problem

_NORMS = (0, 1, 2, math.inf)
_FORMS: dict[type, str] = {TreeEnsemble: "trees", Network: "linear models and ReLU networks"}


class Engine(NamedTuple):
    """`models` are the forms that it can reason about, and None if it only asks a model for its answers.

    `norms` are the powers that it can minimise, and None if it can minimise any cost. `hard` says what takes it long.
    `depth` is the deepest term that it can encode.
    """

    name: str
    hard: str
    models: tuple[type, ...] | None = None
    needs_model: bool = False
    norms: tuple[float, ...] | None = None
    reals: bool = True
    depth: float = math.inf

    def objection(self, problem: Problem) -> str | None:
        """Why it cannot take the problem, as far as that shows without preparing it."""
        if problem.real and not self.reals:
            return "it lists the steps, and cannot cover the numbers between them"
        if self.models is None:
            return None
        if problem.goal.has(Trait.MODAL | Trait.ROW):
            return "the goal holds an arrow, a group or a column, which only the evaluator can read"
        if any(term.depth > self.depth for term in terms_of(problem)):
            return "the goal is nested too deeply"
        models = models_read(problem)
        if not all(isinstance(model, self.models) for model in models):
            return f"it takes only {', and '.join(_FORMS[form] for form in self.models)}"
        return "the goal reads no trained model" if self.needs_model and not models else None


_RELUS = "there are many ReLUs, or many worlds near the boundary"
_LISTING = "this goal can only be read at one world after another"
ENGINES = {
    engine.name: engine
    for engine in (
        Engine("members", "the group has many members"),
        Engine("additive", "many choices are nearly as good", (Network,), needs_model=True, norms=(1, 2)),
        Engine("boxes", "there are many combinations of values to rule out", (TreeEnsemble,), norms=_NORMS, depth=100),
        Engine("milp", _RELUS, (Network,), needs_model=True, depth=limits.NESTING),
        Engine("smt", "the goal needs exact arithmetic over many values", (TreeEnsemble, Network)),
        Engine("grid", _LISTING, reals=False),
        Engine("outward", _LISTING, norms=_NORMS, reals=False),
    )
}


def chosen(names: Sequence[str]) -> tuple[str, ...]:
    """The engines that a user has named."""
    names = (names,) if isinstance(names, str) else tuple(names)
    for name in names:
        if name not in ENGINES:
            hint = did_you_mean(name, ENGINES) or f"the engines are {', '.join(ENGINES)}"
            raise InputError(f"`{name}` is not a search engine", hint=hint)
    return names


def advice(trace: Trace, seconds: float, timed_out: bool) -> str:
    """For a query that went undecided: what was hard, and what its author can do."""
    remedies = ["raise the time limit"] * timed_out + ["allow more engines"] * bool(trace.allowed)
    remedies += ["narrow it with `where`, `only(…)` or `within:`", "ask it at the data"]
    remedy = f"to decide it, {', '.join(remedies)}, or declare coarser steps"
    hardest = max(trace.efforts.values(), key=lambda effort: effort.seconds, default=None)
    if hardest is None or hardest.engine not in ENGINES or hardest.seconds < seconds / 4:
        return remedy
    return f"most of the time went to the engine `{hardest.engine}`, since {ENGINES[hardest.engine].hard}\n{remedy}"
