"""One reader per library. Each turns a model and the wires that feed it into one of the forms."""
