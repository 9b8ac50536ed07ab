"""The analyses: closest worlds, ways, reasons, geometry, fairness, games, causes, couplings and relevance."""

from __future__ import annotations

from collections.abc import Iterator
from importlib import import_module

from cfcheck.evaluate.analysis import DECLARED, Analysis

# The analyses that each module declares, so that a query imports only those that it uses.
MODULES = {
    "nearest": "distance nearest cheapest",
    "ways": "ways overdetermined",
    "reasons": "reason reasons grounds",
    "letters.factors": "factors",
    "letters.advice": "advice",
    "account": "explanation",
    "guarantees": "guarantee confidence",
    "extent.extremes": "greatest least",
    "extent.regions": "regions",
    "geometry.surroundings": "boundary neighbourhood outcome_space",
    "geometry.flips": "flip_degree nearly_constant",
    "geometry.specificity": "specificity respects_specificity",
    "geometry.connection": "connection connected",
    "geometry.landscape": "landscape",
    "fairness.bias": "dependency biased",
    "fairness.definitions": "definition definable",
    "fairness.proxies": "proxies",
    "fairness.adequacy": "hides fair_explanation judgement fair_and_adequate",
    "games.strategies": "game",
    "games.investigation": "investigation",
    "causal.probabilities": "necessity sufficiency necessity_and_sufficiency posterior",
    "causal.bounds": "bounds",
    "causal.causes": "cause why_cause causes responsibility",
    "causal.graph": "graph",
    "coupling.disparity": "disparity",
    "coupling.ranking": "likeliest",
    "coupling.pairs": "chance_range least_chance greatest_chance",
    "coupling.exogeneity": "same_counterparts couplings exogeneity exogenous",
    "salmon.partitions": "partition relevance relevant",
    "salmon.interventions": "screening explains more_specific",
}
HOMES = {name: module for module, names in MODULES.items() for name in names.split()}


def find_analysis(name: str) -> Analysis | None:
    if name in HOMES and name not in DECLARED:
        import_module(f"{__name__}.{HOMES[name]}")
    return DECLARED.get(name)


def every_analysis() -> Iterator[Analysis]:
    return filter(None, map(find_analysis, HOMES))
