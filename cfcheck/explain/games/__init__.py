"""The explanation games (Defs. 14, 15)."""
