"""`explain`: what the compiler makes of a file, stage by stage. Nothing here runs the file."""
