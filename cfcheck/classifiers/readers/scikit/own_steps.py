"""Pipeline steps that no reader knows. The spec says what they put out, and that claim is tested on the real step."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from cfcheck.classifiers import live
from cfcheck.classifiers.categories import is_blank
from cfcheck.classifiers.encoder import require_tied
from cfcheck.classifiers.forms import Claim, Classifier
from cfcheck.classifiers.names import Columns
from cfcheck.classifiers.provenance import Unsupported
from cfcheck.classifiers.readers.scikit.common import kind_of
from cfcheck.classifiers.wires import Supply, Wire
from cfcheck.formula.arrays import Floats, distinct_rows
from cfcheck.runtime.errors import InputError, did_you_mean
from cfcheck.syntax.quoting import quote_category

Read = Callable[[Any, Supply], Classifier]

_NAMED_PARTS = ("steps", "transformers_", "transformer_list")
_PARTS = ("best_estimator_", "estimator_", "estimator", "regressor_")
# A define is exact arithmetic, and the step's own is rounded at each operation.
_TOLERANCE = 1e-9


@dataclass
class UnreadStep(Exception):
    """`what` names a step that we cannot read."""

    step: Any
    what: str

    def within(self, model: Any) -> Unsupported:
        """The error, with a hint that shows how to declare the step."""
        path, after = next(((p, a) for p, part, a in _steps(model) if part is self.step), (("name",), None))
        outputs = [quote_category(str(name)) for name in getattr(after, "feature_names_in_", ())]
        shown = f"steps: {{{quote_category('__'.join(path))}: {{{', '.join(outputs) or '…'}}}}}"
        return Unsupported(
            f"{self.what} is not supported",
            hint=f"write a `define` for each column that it computes, and list all its outputs in order in `load`, as "
            f"`{shown}`; or load the model with `opaque: true` to ask its own `predict`, world by world",
        )


@dataclass
class Declared:
    """Takes the place of a step's `transform`. Readers see its `wires`, and `seen` keeps what the step put out."""

    name: str
    outputs: Sequence[str]
    transform: Callable[..., Any]
    wires: Sequence[Wire] = ()
    seen: list[Any] = field(default_factory=list)

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        result = self.transform(*arguments, **options)
        # A later step may work in place.
        self.seen.append(np.array(result.toarray() if hasattr(result, "toarray") else result, object))
        return result


def read(model: Any, columns: Columns, outputs: Mapping[str, Sequence[str]], reader: Read) -> Classifier:
    """The model, with each named step's outputs read from the spec. It must not answer before its claim is held."""
    model = copy.deepcopy(model)
    declared = [_declare(step, name, outputs[name]) for name in outputs for step in _find(model, name)]

    def reading(columns: Columns) -> Classifier:
        for step in declared:
            listed = copy.copy(columns)
            listed.given = step.outputs
            step.wires = listed.wires(None, len(step.outputs))
            require_tied(step.wires)
        return reader(model, columns)

    ours = columns.read(reading)
    return replace(ours, claim=_Outputs(model, columns, declared, ours))


def _declare(step: Any, name: str, outputs: Sequence[str]) -> Declared:
    step.transform = declared = Declared(name, outputs, step.transform)
    return declared


def _find(model: Any, name: str) -> list[Any]:
    """The steps with this name, or with this end of a path such as `prepare__ratio`. Each fold has its own copy."""
    steps = [("__".join(path), step) for path, step, _ in _steps(model) if hasattr(step, "transform")]
    found = [pair for pair in steps if pair[0] == name] or [pair for pair in steps if pair[0].endswith(f"__{name}")]
    if not found:
        paths = list(dict(steps))
        hint = did_you_mean(name, paths) or (f"its steps are {', '.join(paths)}" if paths else None)
        raise InputError(f"the model has no step `{name}` that transforms its inputs", hint=hint)
    if len(paths := list(dict(found))) > 1:
        raise InputError(f"the step `{name}` could be " + " or ".join(f"`{path}`" for path in paths))
    return list({id(step): step for _, step in found}.values())


def _steps(model: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any, Any]]:
    """Each named part of a model, with its path and the step that takes its output."""
    if not kind_of(model):
        return
    state = vars(model)
    named = [(name, part) for key in _NAMED_PARTS for name, part, *_ in state.get(key, ())]
    named += state.get("named_estimators_", {}).items()
    for i, (name, part) in enumerate(named):
        yield (*path, name), part, named[i + 1][1] if "steps" in state and i + 1 < len(named) else None
        yield from _steps(part, (*path, name))
    for part in [*(state.get(key) for key in _PARTS), *state.get("calibrated_classifiers_", ())]:
        yield from _steps(part, path)


@dataclass(frozen=True)
class _Outputs(Claim):
    model: Any
    columns: Columns
    declared: Sequence[Declared]
    ours: Classifier

    def reads(self, features_of: Callable[[Sequence[str]], Sequence[str]]) -> tuple[str, ...]:
        outputs = [wire.source.name for step in self.declared for wire in step.wires]
        names = getattr(self.model, "feature_names_in_", None)
        if names is not None or not self.columns.tied:
            # A step of the user's own need not record its columns, and then it gets those that its outputs read.
            names = list(map(str, self.columns.given or features_of(outputs) if names is None else names))
            self.columns.wires(names, len(names))
        given = [wire.source.name for wire in self.columns.tied if not wire.fault]
        return tuple(dict.fromkeys([*self.ours.inputs, *given, *outputs]))

    def hold(self, names: tuple[str, ...], codes: Floats) -> None:
        from joblib import parallel_config

        for encoder in live.encoders(self.ours):
            codes = codes[encoder.takes(codes[:, [names.index(name) for name in encoder.inputs]])]
        if not len(codes):
            raise InputError("the model takes none of the worlds at which its steps could be tested")
        codes = codes[distinct_rows(codes)[0]]
        theirs = live.library(self.model, self.columns, names, self.ours.classes, typed=True)
        with parallel_config(backend="threading"):
            for step in self.declared:
                step.seen.clear()
            theirs.run(codes)
            for step in self.declared:
                for seen in step.seen:
                    self._compare(step, seen, names, codes)
            live.require_agreement(self.ours, theirs, codes)

    def _compare(self, step: Declared, seen: Any, names: tuple[str, ...], codes: Floats) -> None:
        if seen.shape != (len(codes), len(step.wires)):
            count = seen.shape[-1] if seen.ndim == 2 else 1
            raise InputError(f"the step `{step.name}` puts out {count} columns, but {len(step.wires)} are listed")
        for position, (output, wire) in enumerate(zip(step.outputs, step.wires, strict=True)):
            claimed = wire(codes[:, names.index(wire.source.name)]).tolist()
            for row, ours, theirs in zip(codes, claimed, seen[:, position].tolist(), strict=True):
                if not _agree(ours, theirs):
                    sources = (wire.source for wire in self.columns.tied if not wire.fault)
                    world = {source.name: source.show(float(row[names.index(source.name)])) for source in sources}
                    raise InputError(
                        f"output {position + 1} of the step `{step.name}` is not `{output}`: at "
                        f"{{{', '.join(f'{name}: {value}' for name, value in list(world.items())[:30])}}} "
                        f"the step gives {theirs} and `{output}` is {'missing' if is_blank(ours) else ours}",
                        hint="list the outputs in the step's order, and `define` each exactly as the step computes it",
                    )


def _agree(ours: Any, theirs: Any) -> bool:
    if is_blank(ours) or is_blank(theirs):
        return is_blank(ours) and is_blank(theirs)
    if isinstance(ours, str) or isinstance(theirs, str):
        return str(ours).strip() == str(theirs).strip()
    return bool(abs(ours - float(theirs)) <= _TOLERANCE * abs(ours) + _TOLERANCE**2)
