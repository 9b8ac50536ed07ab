"""Many worlds as one matrix, and the frames in which terms are read at them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cfcheck.formula.arrays import Floats, Index
from cfcheck.formula.terms import Term
from cfcheck.formula.values import Values, take


@dataclass(frozen=True, eq=False)
class Points:
    """One row of codes per point, and one column per feature.

    `tags` say what a point is beyond its values: its row in a table, its name, or a state that a closeness
    keeps for it. A tag is a whole number, and -1 where a point has none.
    """

    codes: Floats
    tags: Mapping[str, Index] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, index: Index | slice) -> Points:
        codes = self.codes[index] if isinstance(index, slice) else self.codes.take(index, axis=0)
        return Points(codes, {name: tag[index] for name, tag in self.tags.items()})

    def tag(self, name: str) -> Index:
        return self.tags[name] if name in self.tags else np.full(len(self), -1, dtype=np.intp)

    @classmethod
    def concatenate(cls, parts: Sequence[Points]) -> Points:
        if len(parts) == 1:
            return parts[0]
        names = {name: None for part in parts for name in part.tags}
        tags = {name: np.concatenate([part.tag(name) for part in parts]) for name in names}
        return cls(np.concatenate([part.codes for part in parts]), tags)


class Frame:
    """Points at which terms are read, with what `old` and the probabilities refer to there.

    Point i left from point `source[i]` of `parent`. Probabilities read `group`, or with None each point
    alone. `members[i]` is the query's member on whose behalf point i is read, for counting vacuous truths.
    """

    __slots__ = ("_whole", "group", "known", "members", "parent", "points", "source")

    def __init__(
        self,
        points: Points,
        parent: Frame | None = None,
        source: Index | None = None,
        group: Any = None,
        members: Index | None = None,
    ) -> None:
        self.points = points
        self.parent = parent
        self.source = source
        self.group = group
        self.members = members
        self.known: dict[Term, Values] = {}
        self._whole: tuple[Frame, Index] | None = None

    def __len__(self) -> int:
        return len(self.points.codes)

    def take(self, index: Index) -> Frame:
        source = None if self.source is None else self.source[index]
        members = None if self.members is None else self.members[index]
        part = Frame(self.points.take(index), self.parent, source, self.group, members)
        part._whole = (self, index)
        return part

    def each(self) -> Iterator[Frame]:
        """Every point in a frame of its own."""
        return iter([self]) if len(self) == 1 else (self.take(np.array([i])) for i in range(len(self)))

    def alone(self) -> Frame:
        """The same points, each a group of its own, and with nothing known: inside `P`, what is known was drawn."""
        return Frame(self.points, self.parent, self.source, None, self.members)

    def step(self, points: Points, source: Index | None = None, *, counted: bool = False) -> Frame:
        """The frame of `points`, which left from this frame's points `source`, or all from its only one."""
        source = np.zeros(len(points), dtype=np.intp) if source is None else source
        members = self.members[source] if counted and self.members is not None else None
        return Frame(points, self, source, None, members)

    def stay(self) -> Frame:
        """These points as candidates for their own counterparts, which is how an antecedent is first read."""
        return Frame(self.points, self, np.arange(len(self)))

    def recall(self, term: Term) -> Values | None:
        """The term's values, if they were computed here or in the frame that this one was taken from."""
        values = self.known.get(term)
        if values is None and self._whole is not None:
            whole, index = self._whole
            if (values := whole.recall(term)) is not None:
                values = self.known[term] = take(values, index)
        return values
