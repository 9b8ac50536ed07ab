"""The graph of an SCM, with each feature's actual and counterfactual values."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction

from cfcheck.evaluate.analysis import Finding, Goal, Site, analysis
from cfcheck.explain.causal.probabilities import scm_of
from cfcheck.formula.domains import Value


@dataclass(frozen=True)
class Vertex:
    """`after` has the chance of each counterfactual value, and is empty without an intervention."""

    name: str
    parents: tuple[str, ...]
    actual: Value
    after: dict[Value, Fraction | float]
    forced: bool

    @property
    def fate(self) -> str:
        return "set" if self.forced else "stays" if set(self.after) <= {self.actual} else "may change"


@dataclass(frozen=True)
class Graph(Finding):
    """The vertices are in causal order."""

    model: str
    intervention: str | None
    vertices: tuple[Vertex, ...]

    drawn_by = "graph"


@analysis()
def graph(site: Site, intervention: Goal | None = None) -> Graph:
    """The SCM's graph, with actual and counterfactual values."""
    closeness, features = scm_of(site), site.space.features
    model, world = closeness.model, site.world
    (start,) = closeness.starts(site.origin, site.judge)
    forced = frozenset[int]()
    marginals: list[dict[Value, Fraction | float]] = [{} for _ in features]
    if intervention is not None:
        forced, marginals = start.marginals(intervention)
    # A feature that no equation mentions and no intervention sets would only crowd the picture.
    roots = [
        f.index for f in features if f.index not in model.equations and (model.children[f.index] or f.index in forced)
    ]
    vertices = []
    for index in [*roots, *model.equations]:
        name, parents = features[index].name, tuple(features[i].name for i in model.parents.get(index, ()))
        vertices.append(Vertex(name, parents, world[name], marginals[index], index in forced))
    return Graph(model.name, None if intervention is None else site.text(intervention), tuple(vertices))
