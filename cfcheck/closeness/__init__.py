"""The weighted counterparts of points under an antecedent."""
