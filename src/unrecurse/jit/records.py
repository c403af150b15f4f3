"""Our own structures that both Python and machine code use."""

from unrecurse.jit.layout import Field

# Each code object has a spare word for us. It is 0 at first. An odd one counts down, in steps of
# two, the calls before it is worth compiling. An even one points at a record with these fields.
(
    machine_code,
    simple_count,  # how many parameters it has if all are positional, or else -1
    positional_count,
    positional_only_count,
    parameter_names,  # a tuple, without `*args` and `**kwargs`
    takes_more,
    takes_more_keywords,
    assigns,  # whether it assigns or deletes a variable of its own
    special,  # GENERATOR, COROUTINE, TUPLE_MAKER or 0
) = RECORD = [Field(8 * index) for index in range(9)]

GENERATOR, COROUTINE, TUPLE_MAKER = 1, 2, 3  # the last is a named tuple's `__new__`, with no code
STEPS_SIZE = 256  # bytes, of a suspended generator
PLACE_FLAGS = 0x1  # of the code in our tracebacks. No real code has CO_OPTIMIZED alone.
NEVER = (1 << 62) + 1

# The settings that `jit.library` gives the runtime when it loads it.
SETTINGS = "runtime:settings"
spare_word_index, steps_class, consider, enter_again, usual_vectorcall, young_generation = map(
    Field, range(0, 48, 8)
)

# The symbols that each compiled function's object file defines.
CODE, DATA = "code", "data"
