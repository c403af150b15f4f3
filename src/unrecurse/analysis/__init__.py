"""Source to scopes, call graph and cycles."""
