"""Probabilities of causation, actual causes, and the graph of a structural causal model."""
