"""Which worlds can occur."""

from __future__ import annotations

import numpy as np

from cfcheck.closeness.scm.model import CausalModel, Cluster
from cfcheck.formula.arrays import Floats, Mask
from cfcheck.formula.domains import Grid, positions_of
from cfcheck.formula.points import Points
from cfcheck.formula.printer import world_text
from cfcheck.model.groups import row_tag
from cfcheck.runtime.errors import InputError
from cfcheck.weigh.circuit import Circuit
from cfcheck.weigh.setting import occurs


def strays(model: CausalModel, codes: Floats) -> frozenset[int]:
    """The features that are missing or off their grid in some row."""
    odd = np.asarray(np.isnan(codes).any(axis=0))
    for feature in model.space.features:
        if isinstance(feature.domain, Grid):
            odd[feature.index] = not feature.domain.holds(codes[:, feature.index]).all()
    return frozenset(np.flatnonzero(odd).tolist())


def require_possible(model: CausalModel, points: Points, odd: frozenset[int]) -> None:
    """Raise `InputError` unless some noise yields each point. `odd` are its `strays`."""
    for cluster in model.clusters:
        if not (possible := _yielded(model, cluster, points.codes, odd)).all():
            raise _impossible(model, cluster, points.take(np.flatnonzero(~possible)[:1]))


def _yielded(model: CausalModel, cluster: Cluster, codes: Floats, odd: frozenset[int]) -> Mask:
    if cluster.allowed is None or (odd and any(feature.index in odd for feature in cluster.features)):
        noises = {index: model.noises[index] for index in cluster.noises}
        factors = tuple(equation.holds for equation in cluster.equations)
        return occurs(Circuit(noises, {}, factors, {f.index: codes[:, f.index] for f in cluster.features}, len(codes)))
    if cluster.allowed.all():
        return np.ones(1, dtype=np.bool_)
    return cluster.allowed[tuple(positions_of(f.domain, codes[:, f.index]) for f in cluster.features)]


def _impossible(model: CausalModel, cluster: Cluster, point: Points) -> InputError:
    world = model.space.world(point.codes[0])
    prefix = row_tag("")
    rows = [
        f"row {tag[0]} of `{name[len(prefix) :]}`"
        for name, tag in point.tags.items()
        if name.startswith(prefix) and tag[0] >= 0
    ]
    names = ", ".join(f"`{equation.feature.name}`" for equation in cluster.equations)
    equations = f"the equation{'s' * (len(cluster.equations) > 1)} of {names}"
    values = world_text({feature.name: world[feature.name] for feature in cluster.features})
    cause = f"no noise lets {equations} give {values}" if cluster.noises else f"{values} breaks {equations}"
    if any(world[feature.name] is None for feature in cluster.features):
        hint = "`missing` is a value of its own; `posterior(φ)` treats an empty cell as not observed"
    else:
        hint = "ask only at worlds that the equations allow, or give an equation noise or a `residual`"
    return InputError(f"{rows[0] if rows else 'this world'} cannot occur under `{model.name}`: {cause}", hint=hint)
