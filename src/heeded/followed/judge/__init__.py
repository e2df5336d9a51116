"""A model as the judge of work that no pattern can check."""
