"""Prints new syntax, keeping the text and comments of whatever the user wrote."""
