"""Tools for writing specs: a starter, a formatter, a linter, a prompt and a language server."""
