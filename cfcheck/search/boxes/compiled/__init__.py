"""The kernels of the box search, and the memory that they share with Python."""
