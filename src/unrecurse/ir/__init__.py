"""The tree that the passes work on, with its printer and verifier."""
