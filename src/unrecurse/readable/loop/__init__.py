"""A function that calls itself, as one loop. `function` runs the stages:

`self_calls` lowers it, `frames` chooses what each call saves, `pieces` cuts it at its calls,
`layout` joins those in a loop, and `polish` and `declarations` make the result fit to read.
"""
