"""Which of a guess's conditionals a formula rests on. The fewer, the easier it is to build spheres for them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Set


class Reliance:
    """Over the gates that depend on a conditional. Every other literal is settled by the letters alone."""

    def __init__(self, conditionals: Iterable[int], gates: Mapping[int, frozenset[int]]) -> None:
        self._modal = set(conditionals)
        self._needs_all: dict[int, frozenset[int]] = {}
        self._needs_one: dict[int, list[int]] = {}
        for gate, inputs in gates.items():
            if not self._modal.isdisjoint(inputs):
                self._modal.update((gate, -gate))
                self._needs_all[gate] = inputs
                # A true conditional is preferred to a false one, since it asks for no world.
                self._needs_one[-gate] = sorted((-part for part in inputs), key=lambda p: (p in self._modal, p < 0))

    def conditionals(self, wanted: Iterable[int], model: Set[int]) -> list[int]:
        """Enough of the model's conditionals, true or false, to make the wanted literals hold."""
        modal, found = self._modal, []
        seen: set[int] = set()
        forced = [literal for literal in wanted if literal in modal]
        choices: list[list[int]] = []
        while forced or choices:
            if not forced:
                if seen.isdisjoint(options := choices.pop()):
                    forced.append(options[0])
            elif (literal := forced.pop()) in modal and literal not in seen:
                seen.add(literal)
                if literal in self._needs_all:
                    forced += self._needs_all[literal]
                elif literal not in self._needs_one:
                    found.append(literal)
                elif len(options := [part for part in self._needs_one[literal] if part in model]) == 1:
                    forced += options
                elif options[0] in modal:
                    choices.append(options)
        return found

    def facts(self, conditionals: Iterable[int], model: set[int]) -> Set[int]:
        """The part of the model that is sure to hold where these conditionals do."""
        facts = (model - self._modal).union(conditionals)
        for gate, inputs in self._needs_all.items():
            if inputs <= facts:
                facts.add(gate)
            elif not facts.isdisjoint(self._needs_one[-gate]):
                facts.add(-gate)
        return facts
