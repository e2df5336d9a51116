"""Parsers for the files that people write. Pure functions of text."""
