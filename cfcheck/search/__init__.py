"""The cheapest worlds that satisfy a goal, or a proof that there are none."""
