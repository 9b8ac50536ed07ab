"""The space of worlds, groups of worlds, and tables."""
