"""What an audit is asked, and the names of what it writes."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from cfcheck.workbench.sources import Sources

SPEC, REPORT, REASONS, RECORD = OUTPUTS = ("audit.cf", "report.html", "reasons.csv", "record.json")


@dataclass(frozen=True, kw_only=True)
class Request:
    """`sources` is a model with its table, or a spec. With a spec, `favourable` is one formula.

    `reference` and `cuts` hold a value, as it was typed, for some protected columns.

    Recourse may not change what is protected or `fixed`, and if any features are `changeable`, no others. It must
    also satisfy the formula `allowed`. The formula `outcome` is true of the rows that merited the favourable decision.
    `against` is another model's file or, with a spec, a formula for its favourable decision.
    """

    sources: Sources | Path
    protected: tuple[str, ...]
    favourable: tuple[str, ...]
    threshold: str | None = None
    reference: Mapping[str, str] = field(default_factory=dict)
    cuts: Mapping[str, str] = field(default_factory=dict)
    fixed: tuple[str, ...] = ()
    changeable: tuple[str, ...] = ()
    only_up: tuple[str, ...] = ()
    only_down: tuple[str, ...] = ()
    allowed: str | None = None
    outcome: str | None = None
    against: str | None = None
    trust: bool = False
    timeout: float = 60.0

    @property
    def recorded(self) -> str | None:
        return self.sources.recorded if isinstance(self.sources, Sources) else None

    @property
    def other_file(self) -> Path | None:
        """`against`, unless it is a formula. No formula ends as the name of a model's file does."""
        if self.against is None:
            return None
        # Unlike `Path`, `os.path` takes a formula that is too long to be a file's name.
        is_file = isinstance(self.sources, Sources) or re.search(r"\.[A-Za-z]\w*$", self.against)
        return Path(self.against) if is_file or os.path.isfile(self.against) else None  # noqa: PTH113

    @property
    def limits_change(self) -> bool:
        """Whether it says anything of what a person can change. Without that, no change is advice."""
        return bool(self.allowed or self.changeable or self.only_up or self.only_down or self.fixed)
