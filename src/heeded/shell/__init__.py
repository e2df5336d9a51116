"""Shell commands, parsed and not searched."""
