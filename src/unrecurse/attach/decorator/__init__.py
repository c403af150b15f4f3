"""`@unrecurse`: compiles a live function and puts the result in its place."""
