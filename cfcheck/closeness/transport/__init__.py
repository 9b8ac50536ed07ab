"""Counterparts by optimal transport between two parts of a population (Defs. 22, 23)."""
