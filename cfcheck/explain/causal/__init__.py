"""Causes in an SCM."""
