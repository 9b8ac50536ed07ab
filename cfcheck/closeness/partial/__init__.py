"""Partial identification: all the SCMs that some tables, or a diagram and its data, leave open."""
