"""Resolve names, check types, load what a spec names, and run its queries."""
