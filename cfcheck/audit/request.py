"""What an audit is asked, and the names of what it writes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from cfcheck.workbench.sources import Sources

SPEC, REPORT, REASONS, RECORD = OUTPUTS = ("audit.cf", "report.html", "reasons.csv", "record.json")


@dataclass(frozen=True, kw_only=True)
class Request(Sources):
    """`reference` and `cuts` hold a value, as it was typed, for some protected columns.

    Recourse may not change what is protected or `fixed`, and if any features are `changeable`, no others.
    """

    protected: tuple[str, ...]
    favourable: tuple[str, ...]
    threshold: str | None = None
    reference: Mapping[str, str] = field(default_factory=dict)
    cuts: Mapping[str, str] = field(default_factory=dict)
    fixed: tuple[str, ...] = ()
    changeable: tuple[str, ...] = ()
    only_up: tuple[str, ...] = ()
    only_down: tuple[str, ...] = ()
    timeout: float = 60.0
