"""What can go in a letter to someone who was refused: the principal factors, and advice."""
