"""`install` and `unrecurse run`: depth for code that cannot be edited."""
