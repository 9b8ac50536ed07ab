"""Causes in an SCM, and its picture."""
