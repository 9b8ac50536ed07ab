"""What `init` and `audit` are told of a model and its table."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class Sources:
    """`inputs` names the model's inputs in order, for a model that does not. `labels` name its classes in order.

    `codes` has, by column, each value and its number as they were typed. `load` holds further options of `load`, and
    `declare` further statements, both as a spec writes them. No `untied` column takes part in a derived one.
    """

    model: Path
    data: Path
    inputs: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    codes: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    recorded: str | None = None
    load: Mapping[str, str] = field(default_factory=dict)
    declare: tuple[str, ...] = ()
    untied: tuple[str, ...] = ()
    trust: bool = False
