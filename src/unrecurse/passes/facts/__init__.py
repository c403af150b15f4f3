"""What can be proved about a program. These read the IR, for the passes that change it."""
