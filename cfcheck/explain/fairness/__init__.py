"""Bias, proxies, and fair and adequate explanations."""
