"""Validity in a logic, with countermodels."""
