"""What every layer needs: errors, limits, the clock and compiled kernels."""
