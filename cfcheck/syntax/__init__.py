"""From text to a syntax tree, and from names and values back to text."""
