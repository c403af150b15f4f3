"""Runs the pipeline on one cycle, for the decorator and for `convert` alike."""
