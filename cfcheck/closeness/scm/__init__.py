"""Structural causal models as a closeness (Def. 21)."""
