"""What a counterpart remembers: the worlds that led to it, and which features were set at each.

Together these say all that is known of the noise. They travel in the point's tags, with each earlier code
stored bit for bit, so that the closeness keeps no state that grows with the queries.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cfcheck.formula.arrays import Floats, Index
from cfcheck.formula.points import Points

Course = tuple[frozenset[int], ...]


@dataclass(frozen=True, eq=False)
class History:
    """`stages[0]` holds the actual worlds and `stages[-1]` the present ones. `course[k]` is set at stage k."""

    course: Course
    stages: tuple[Floats, ...]

    @classmethod
    def at(cls, codes: Floats) -> History:
        return cls((frozenset(),), (codes,))


class Memory:
    """The tags of one closeness."""

    def __init__(self, name: str) -> None:
        self._tag = f"scm:{name}"
        self._courses: dict[Course, int] = {}

    def recall(self, points: Points) -> Iterator[tuple[Index, History]]:
        """The points in groups of one course."""
        numbers = points.tag(self._tag)
        for number in np.unique(numbers).tolist():
            index = np.flatnonzero(numbers == number)
            part = points if len(index) == len(points) else points.take(index)
            if number < 0:
                yield index, History.at(part.codes)
                continue
            course, columns = list(self._courses)[number], range(part.codes.shape[1])
            earlier = [[part.tags[f"{self._tag}:{k}:{i}"] for i in columns] for k in range(len(course) - 1)]
            yield index, History(course, (*(np.array(tags).view(np.float64).T for tags in earlier), part.codes))

    def extend(self, history: History, rows: Index, forced: frozenset[int], codes: Floats) -> Points:
        """The worlds `codes`, which follow these rows of the history."""
        number = self._courses.setdefault((*history.course, forced), len(self._courses))
        tags = {self._tag: np.full(len(rows), number, dtype=np.intp)}
        for k, stage in enumerate(history.stages):
            bits = np.ascontiguousarray(stage.T[:, rows]).view(np.intp)
            tags |= {f"{self._tag}:{k}:{i}": column for i, column in enumerate(bits)}
        return Points(codes, tags)
