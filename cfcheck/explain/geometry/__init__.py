"""The shape of a model around one world."""
