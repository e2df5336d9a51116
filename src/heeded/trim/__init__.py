"""What to keep, move or delete of the text that every session gets."""
