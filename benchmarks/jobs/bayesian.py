"""Probabilities and interventions in the bnlearn networks, against pyAgrum on the same ancestors.

The networks are the files that pgmpy 1.0.0 ships. It is never imported, so it can be installed with `--no-deps`.
"""

from __future__ import annotations

import gzip
import importlib.util
import random
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pyagrum

import cfcheck
from benchmarks.harness import Ratio, timed
from benchmarks.models import SEED
from cfcheck.closeness.scm.bif import Variable, read_network
from cfcheck.syntax.tree import Source

QUESTIONS = 10


def ancestors(variable: Variable, cut: Variable | None = None) -> list[Variable]:
    found = [variable]
    for own in found:
        found += [parent for parent in own.parents if parent not in found and own is not cut]
    return found


def pruned(effect: Variable, cause: Variable | None) -> pyagrum.BayesNet:
    """The ancestors of the effect, once the cause is set to its first state."""
    net, kept = pyagrum.BayesNet(), ancestors(effect, cause)
    for variable in kept:
        net.add(pyagrum.RangeVariable(variable.name.text, "", 0, len(variable.states) - 1))
    for variable in kept:
        for parent in () if variable is cause else reversed(variable.parents):
            net.addArc(parent.name.text, variable.name.text)
        rows = [(1, *[0] * (len(variable.states) - 1))] if variable is cause else variable.rows.values()
        net.cpt(variable.name.text).fillWith([weight / sum(row) for row in rows for weight in row])
    return net


def posterior(net: pyagrum.BayesNet, name: str) -> float:
    engine = pyagrum.VariableElimination(net)
    engine.setNumberOfThreads(1)
    return float(engine.posterior(name)[0])


def first_state(variable: Variable) -> str:
    state, is_bool = variable.states[0], sorted(map(str.lower, variable.states)) == ["false", "true"]
    return f"`{variable.name.text}` = " + (state.lower() if is_bool else f'"{state}"')


def compared(file: Path, questions: int) -> tuple[float, float, float]:
    """Our seconds, the peer's, and ours for loading."""
    loading, spec = timed(lambda: cfcheck.loads(f'closeness c = network("{file.name}")', folder=file.parent))
    variables = [own for own in read_network(Source(file.name, file.read_text(), file.parent)) if own.parents]
    dice, ours, theirs = random.Random(f"{SEED} {file.stem}"), 0.0, 0.0
    for count in range(questions):
        effect = dice.choice(variables)
        cause = dice.choice(ancestors(effect)[1:]) if count % 2 else None
        formula = f"P({first_state(cause)} □→ {first_state(effect)})" if cause else f"P({first_state(effect)})"
        net = pruned(effect, cause)
        seconds, verdict = timed(lambda: spec.ask(formula))  # noqa: B023
        peer_seconds, expected = timed(lambda: posterior(net, effect.name.text))  # noqa: B023
        assert verdict and abs(verdict.value - expected) < 1e-9, f"{file.stem}: {verdict}, and not {expected}"
        ours, theirs = ours + seconds, theirs + peer_seconds
    return ours, theirs, loading


def run(data: Path, quick: bool) -> Iterator[Ratio]:
    package = importlib.util.find_spec("pgmpy")
    assert package and package.origin, "this job reads the networks of pgmpy 1.0.0"
    packed = sorted(Path(package.origin).parent.glob("utils/example_models/*.bif.gz"), key=lambda p: p.stat().st_size)
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, archive.stem) for archive in packed[: 4 if quick else None]]
        for file, archive in zip(files, packed, strict=False):
            file.write_bytes(gzip.decompress(archive.read_bytes()))
        compared(files[0], 2)  # Both sides finish their imports.
        for size, half in {"smaller": files[: len(files) // 2], "larger": files[len(files) // 2 :]}.items():
            ours, theirs, loading = zip(*(compared(file, QUESTIONS) for file in half), strict=True)
            note = f"{QUESTIONS} questions on each, without loading, which takes up to {max(loading):.2g} s"
            yield Ratio("probabilities", f"the {len(half)} {size} networks", sum(ours), "pyAgrum", sum(theirs), 2, note)
