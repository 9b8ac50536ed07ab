"""Salmon's explanatory relevance (Defs. 24 to 26)."""
