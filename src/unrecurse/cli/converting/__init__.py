"""The parts of `convert` that deal with files: choosing, grouping, converting and copying them."""
