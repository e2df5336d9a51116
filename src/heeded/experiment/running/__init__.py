"""Many trials: in order, side by side, and within the budget."""
