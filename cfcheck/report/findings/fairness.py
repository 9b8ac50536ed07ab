"""Bias, proxies, and fair and adequate explanations."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from cfcheck.formula.printer import changes_text, world_text
from cfcheck.report.findings import counted, fields
from cfcheck.syntax.quoting import quote_name

if TYPE_CHECKING:
    from cfcheck.explain.fairness.adequacy import Disclosure, FairExplanation, Judgement
    from cfcheck.explain.fairness.bias import Dependency
    from cfcheck.explain.fairness.definitions import Definition
    from cfcheck.explain.fairness.proxies import Proxies

_LONGEST_FORMULA = 400
_NO_DEPENDENCY = {
    "already": "the outcome holds here already",
    "not here": "it does not give the outcome here",
    "only here": "it changes the outcome here and at no other world",
}


def dependency(found: Dependency) -> Iterator[str]:
    if found.other is None:
        yield f"no biased dependency on {found.factor} (proved): {_NO_DEPENDENCY[found.gives]}"
    else:
        yield f"a biased dependency: {found.factor} changes the outcome here"
        yield f"and would still do so after {changes_text(found.origin, found.other)}"


def dependency_json(found: Dependency) -> object:
    return {"biased": found.other is not None, "world": found.other}


def definition(found: Definition) -> list[str]:
    if found.formula is not None:
        shown = found.formula[:_LONGEST_FORMULA] + " …" * (len(found.formula) > _LONGEST_FORMULA)
        return [f"in this group, {found.property} exactly when {shown}"]
    pair = "rows {} and {}".format(*found.rows) if found.rows else "two members"
    shared = world_text({name: found.clash[0][name] for name in found.features})
    return [f"not definable: {pair} differ on {found.property}", f"although both have {shared}"]


def definition_json(found: Definition) -> object:
    clash = {"worlds": found.clash, "rows": found.rows} if found.clash else None
    return {"definable": not found.clash, "features": found.features, "formula": found.formula, "clash": clash}


def proxies(found: Proxies) -> list[str]:
    heading = f"{found.property} holds for {float(found.share):.1%} of the group"
    if not found.ranked:
        return [f"{heading}, and no test of one feature goes with it"]
    table = (
        f"{p.correlation:11.2f}  {float(p.precision):9.1%}  {float(p.recall):6.1%}  {p.formula}" for p in found.ranked
    )
    return [f"{heading}; its best proxies are", "correlation  precision  recall  formula", *table]


def proxies_json(found: Proxies) -> object:
    return {"share": found.share, "proxies": found.ranked}


def demanded(condition: str, about: tuple[str, ...]) -> str:
    """What a condition asks to be shown."""
    if condition == "CB":
        return about[0]
    names = ", ".join(map(quote_name, about))
    return (
        f"a change to only {names}" if condition == "CM" else f"a change that keeps {names}" if names else "any change"
    )


def titled(found: Disclosure) -> str:
    return f"{found.condition} ({demanded(found.condition, found.about)})"


def disclosure(found: Disclosure) -> str:
    if found.way is None:
        return f"{titled(found)} cannot be met: no way does that (proved)"
    return f"{titled(found)} {'is met by' if found.status == 'met' else 'is NOT met. Hidden:'} {found.way}"


def disclosure_json(found: Disclosure) -> object:
    return vars(found) | {"about": demanded(found.condition, found.about)}


def fair_explanation(found: FairExplanation) -> list[str]:
    heading = f"{counted(len(found.ways), 'counterfactual')}, and no fewer will do" if found.ways else "no way at all"
    return [f"{heading}:", *map(disclosure, found.disclosures)]


def fair_explanation_json(found: FairExplanation) -> object:
    return {"counterfactuals": found.ways, "conditions": found.disclosures}


def judgement(found: Judgement) -> Iterator[str]:
    lacking = [word for word, has in (("fair", found.fair), ("adequate", found.adequate)) if not has]
    faults = "neither fair nor adequate" if len(lacking) == 2 else "".join(f"not {word}" for word in lacking)
    if found.true:
        yield f"true, but {faults}" if faults else "true, fair and adequate"
    else:
        yield f"not true, and {faults}" if faults else "not true"
    yield from (f"{text} would not be enough" for text, true in found.offered if not true)
    yield from map(disclosure, found.disclosures)


def judgement_json(found: Judgement) -> object:
    offered = [{"antecedent": text, "true": true} for text, true in found.offered]
    return {**fields(found, "true", "fair", "adequate"), "offered": offered, "conditions": found.disclosures}
