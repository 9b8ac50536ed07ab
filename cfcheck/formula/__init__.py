"""Typed terms, their rewriting passes, and their values on arrays of points."""
