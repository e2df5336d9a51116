"""From stored trials to a conclusion."""
