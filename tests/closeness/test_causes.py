"""Lists of causes, responsibility, causes under one draw, named noises and fitted tables."""

import itertools
import random
from fractions import Fraction

import pandas as pd
import pytest

import cfcheck

NAMES = "abcde"


def subsets(names):
    return [set(part) for size in range(len(names) + 1) for part in itertools.combinations(names, size)]


class Model:
    """Five bools, each a random function of two earlier ones, or of the noises u and v."""

    def __init__(self, seed):
        dice, self.equations = random.Random(seed), {"a": "u", "b": "v or a" if seed % 2 else "not a"}
        for place, name in enumerate(NAMES[2:], 2):
            left, right = (dice.choice(["", "not "]) + own for own in dice.sample([*NAMES[:place], "v"], 2))
            self.equations[name] = f"{left} {dice.choice(['and', 'or'])} {right}"
        lines = " ".join(f"{name} := {term}" for name, term in self.equations.items())
        noises = "noise u ~ bernoulli(0.5) noise v ~ bernoulli(0.5)"
        self.spec = cfcheck.loads(f"feature {', '.join(NAMES)} : bool closeness m = scm {{ {noises} {lines} }}")

    def solved(self, noise, forced=()):
        values = dict(zip("uv", noise, strict=True))
        for name, term in self.equations.items():
            values[name] = dict(forced).get(name, eval(term, {}, values))
        return {name: values[name] for name in NAMES}

    def held(self, noise, changed):
        """The fewest features to hold so that flipping these changes e, or None."""
        actual = self.solved(noise)
        for kept in subsets(sorted(set(NAMES) - changed)):
            if self.solved(noise, {n: actual[n] != (n in changed) for n in changed | kept})["e"] != actual["e"]:
                return len(kept)
        return None

    def causes(self, noises):
        """Each cause under all these noises, with its size."""
        some = [own for own in subsets(NAMES) if any(self.held(noise, own) is not None for noise in noises)]
        least = [(own, [self.held(n, own) for n in noises]) for own in some if not any(part < own for part in some)]
        return [(own, len(own) + max(held)) for own, held in least if None not in held]

    def responsibility(self, noises, name):
        return max((Fraction(1, size) for own, size in self.causes(noises) if name in own), default=0)


@pytest.mark.parametrize("seed", range(6))
def test_causes_and_responsibility_agree_with_the_definition(seed):
    model, every = Model(seed), list(itertools.product([False, True], repeat=2))
    world = model.solved(every[seed % 4])
    noises, effect = [noise for noise in every if model.solved(noise) == world], f"e = {str(world['e']).lower()}"
    found = model.spec.ask(f"causes({effect})", world).value
    assert [set(own) for own in found.causes] == [own for own, _ in model.causes(noises)]
    for name in "abd":
        terms = f"{name} = {str(world[name]).lower()}, {effect}"
        assert model.spec.ask(f"responsibility({terms})", world).value == model.responsibility(noises, name)
        alone = [{name} in [own for own, _ in model.causes([noise])] for noise in noises]
        assert model.spec.ask(f"P(cause({terms}))", world).value == Fraction(sum(alone), len(noises))
    if seed < 2:
        halves = [model.responsibility([noise], "d") == Fraction(1, 2) for noise in noises]
        assert model.spec.ask(f"P(responsibility({terms}) = 1/2)", world).value == Fraction(sum(halves), len(noises))


@pytest.mark.parametrize(("votes", "share", "count"), [(11, Fraction(1, 6), 463), (6, 1, 7)])
def test_a_voter_is_less_responsible_in_a_landslide(votes, share, count):
    names = [f"v{place}" for place in range(11)]
    total = " + ".join(f"(if {name} then 1 else 0)" for name in names)
    spec = cfcheck.loads(f"feature {', '.join(names)}, wins : bool closeness m = scm {{ wins := {total} >= 6 }}")
    world = {"wins": True} | {name: place < votes for place, name in enumerate(names)}
    assert spec.ask("responsibility(v0, wins)", world).value == share
    assert spec.ask("count(causes(wins))", world).value == count
    assert spec.ask("responsibility(not v10, wins)", world).value == 0


SMOKING = """feature smokes, ill : bool
closeness m = scm {
  noise habit ~ bernoulli(0.5)  noise frail ~ bernoulli(0.1)  noise mood ~ {calm: 0.25, tense: 0.75}
  smokes := habit  ill := smokes or frail
}"""


def test_a_cause_shares_the_draw():
    spec, joe = cfcheck.loads(SMOKING), {"smokes": True, "ill": True}
    assert spec.ask("P(cause(smokes, ill)) = 0.9 and not cause(smokes, ill)", joe)
    assert spec.ask("P(cause(true = smokes, ill)) = 0.9", joe)
    assert spec.ask("P(smokes and ill and (not smokes □→ not ill) and not cause(smokes, ill)) = 0")
    assert spec.ask("P(smokes □→ cause(smokes, ill)) = 0.9")


def test_a_query_names_a_noise():
    spec = cfcheck.loads(SMOKING)
    assert spec.ask("P(frail | ill) = 2/11 and P(mood = tense) = 0.75 and P(not smokes □→ ill = frail) = 1")
    assert spec.ask("P(frail) = 1", {"smokes": False, "ill": True})
    with pytest.raises(cfcheck.InputError, match="only inside `P`"):
        spec.ask("frail")


def test_a_bool_is_fitted_as_a_table_under_a_named_assumption():
    rows = pd.DataFrame(
        {"x": [False] * 4 + [True] * 4, "n": range(8), "y": [False, False, False, True] + [False] + [True] * 3}
    )

    def fitted(arguments):
        return cfcheck.loads(
            f'data rows = "rows" closeness m = scm {{ y := fit({arguments}) }}', objects={"rows": rows}
        )

    for arguments in ("x", "n >= 4"):
        spec, cause = fitted(f"{arguments}, noise: monotone"), arguments.replace(">=", "=")
        assert spec.ask(f"P({cause} □→ y) = 0.75", "rows")
    assert fitted("x, noise: monotone").ask("necessity(x, y) = 2/3", "rows")
    for arguments, message in [
        ("x", "how its noise"),
        ("n, noise: monotone", "`n` is neither"),
        ("x, n > 3, noise: monotone", "no row has that"),
    ]:
        with pytest.raises(cfcheck.InputError, match=message):
            fitted(arguments)


def test_a_long_chain_needs_nothing_held():
    links = " ".join(f"v{place} := v{place - 1}" for place in range(1, 20))
    features = ", ".join(f"v{place}" for place in range(20))
    spec = cfcheck.loads(f"feature {features} : bool closeness m = scm {{ noise u ~ bernoulli(0.3) v0 := u {links} }}")
    assert spec.ask("P(cause(v0, v19)) = 0.3")
