"""`check`: the cycles of a whole codebase, as findings in several formats."""
