"""The weight of a formula in a space too large to list."""
