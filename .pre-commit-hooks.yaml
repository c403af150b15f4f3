- id: unrecurse-check
  name: unrecurse check
  description: Find recursion without running anything.
  entry: unrecurse check --force-exclude
  language: python
  types: [python]
  # One process must see all the files, or it would miss the cycles between them.
  require_serial: true
