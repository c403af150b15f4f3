"""The call graph of many files: a summary of each, linked through imports and inheritance."""
