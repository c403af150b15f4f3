"""The `loop` and `generator` styles: source that people read, review and edit.

They keep the contract of a careful rewrite by hand: the same results, effects and exceptions, and
no object dies earlier than it would have. Generated syntax spells a helper `_run` of
`runtime.readable`, or an import such as `Any`, as `_ur_run` and `_ur_Any`.
"""
