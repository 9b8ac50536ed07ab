"""Explanations: ways, reasons, flips, fairness, games, causes and relevance."""
