"""Proved bounds on a sum that is out of exact reach, narrowed by splitting the inputs' space into boxes."""
