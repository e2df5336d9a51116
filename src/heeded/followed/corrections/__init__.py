"""What users keep correcting: found in their messages, grouped across sessions, and set against the instructions."""
