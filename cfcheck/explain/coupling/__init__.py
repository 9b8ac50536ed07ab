"""What the pairing of a group with its counterparts shows."""
