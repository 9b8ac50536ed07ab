"""The truth and probability clauses, written once for every closeness."""
