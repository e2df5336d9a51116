- id: heeded
  name: heeded
  description: Fail when instructions stop reaching a coding agent.
  entry: heeded check
  language: python
  pass_filenames: false
  # Removing or renaming any file can break an import or a rule's scope.
  always_run: true
