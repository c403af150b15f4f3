"""The drivers that the `loop` and `generator` styles copy into their output.

People review this code in their own repositories, so it is short and typed, and a file gets only
the definitions that it uses. It imports only the standard library, and runs on Python 3.8 and PyPy.

A line that ends in `# only with _name` is copied only into a driver that also has that helper.

*Steps* are a function's body as a generator that yields its recursive calls. A call is either the
callee's steps, or a tuple that holds the result of a callee that has none.
"""
