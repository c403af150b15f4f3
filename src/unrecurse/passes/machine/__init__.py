"""The passes that turn calls into a loop with an explicit stack."""
