"""How many moves each game takes as the model grows (the paper's Props. 6 and 7)."""

import cfcheck

RULES = ("restriction", "forcing", "challenge")


def bank(features: int) -> cfcheck.Spec:
    """Any one asset earns a loan. So does a guarantor, but only for a man, and that is what the bank would hide."""
    assets = [f"asset{number}" for number in range(1, features - 1)]
    names = [*assets, "guarantor", "male"]
    return cfcheck.loads(f"""
        feature {", ".join(names)} : bool
        classifier approved = {" or ".join(assets)} or male and guarantor
        world eve = {{{", ".join(f"{name}: false" for name in names)}}}
        explainee applicant = {{attends: {{asset1}}, protected: {{male}}, within: {features // 2}}}
    """)


def moves(features: int) -> dict[str, tuple[int, int]]:
    """The moves and the classifier calls of each game, against an evasive explainer."""
    spec = bank(features)
    games = {rules: spec.ask(f"game(approved, applicant, rules: {rules})", at="eve").value for rules in RULES}
    assert all(game.won for game in games.values())
    return {rules: (game.count(), game.calls) for rules, game in games.items()}


if __name__ == "__main__":
    print("features", *(f"{rules:>14}" for rules in RULES))
    for features in range(4, 13, 2):
        print(f"{features:8}", *(f"{f'{played:,} ({calls:,})':>14}" for played, calls in moves(features).values()))
