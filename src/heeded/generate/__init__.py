"""Files that heeded writes for its user: thin skills, a first heeded.toml, and the demo."""
