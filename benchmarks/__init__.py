"""Ratios against peers, measured in one run: `python -m benchmarks DATA_FOLDER`."""
