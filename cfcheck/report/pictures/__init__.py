"""Pictures of findings and of countermodels. Each module has a `draw`, which returns SVG."""
