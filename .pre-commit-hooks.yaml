- id: unrecurse-check
  name: unrecurse check
  description: Find recursion without running anything.
  # pre-commit splits a long list of files, so each run also reads the files that it is not given.
  entry: unrecurse check --force-exclude --context .
  language: python
  types: [python]
  require_serial: true
