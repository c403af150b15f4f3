"""Arithmetic, comparisons and truth. Small ints are handled in line, and the rest by a call."""

from unrecurse.jit import layout as at
from unrecurse.jit.llvm.dialect import (
    add_overflows,
    below,
    call_address,
    float_add,
    float_divide,
    float_equal,
    float_less,
    float_multiply,
    float_power,
    float_subtract,
    inline,
    int_to_float,
    multiply_overflows,
    on_demand,
    rare,
    shared,
    subtract_overflows,
    unsigned_shift,
)
from unrecurse.jit.runtime import cpython as c
from unrecurse.jit.runtime.lists import join_lists
from unrecurse.jit.runtime.texts import as_digits, concatenate, is_ascii, texts_are_equal
from unrecurse.jit.runtime.values import (
    NOTHING,
    apply_to_one,
    apply_to_two,
    bits_of_float,
    boolean,
    box,
    drop_operands,
    has_type,
    is_float,
    is_object,
    make_float,
    make_int,
    release_object,
    retain,
    retain_object,
    small_int,
    tagged,
    type_of,
    wide_int,
)

ADD, SUBTRACT, MULTIPLY, DIVIDE, FLOOR_DIVIDE, MODULO, AND, OR, XOR, LEFT, RIGHT, OTHER = range(12)
LESS, AT_MOST, EQUAL, UNEQUAL, GREATER, AT_LEAST = range(6)  # as CPython numbers them
UNKNOWN = -2  # from a test that would have to run other code to find its answer
_NUMBER_TO_INT = c.function_address("PyNumber_Long")
_SIGN, _NOT_FINITE = -(1 << 63), 0x7FF  # of a float's bits, and of its exponent


@inline
def _on_ints(operator: int, x: int, y: int) -> int:
    """Takes and gives tagged ints. Gives 0 where the result needs an object, or is an error."""
    if operator == ADD:
        return 0 if add_overflows(x, y - 1) else x + (y - 1)
    if operator == SUBTRACT:
        return 0 if subtract_overflows(x, y - 1) else x - (y - 1)
    if operator == MULTIPLY:
        return 0 if multiply_overflows(x - 1, y >> 1) else (x - 1) * (y >> 1) | 1
    if operator == FLOOR_DIVIDE and y > 1:
        return tagged((x >> 1) // (y >> 1) - ((x >> 1) % (y >> 1) < 0))
    if operator == MODULO and y > 1:
        rest = (x >> 1) % (y >> 1)
        return tagged(rest + (y >> 1) if rest < 0 else rest)
    if operator == AND:
        return x & y
    if operator == OR:
        return x | y
    if operator == XOR:
        return x ^ y | 1
    if operator == LEFT and below(y >> 1, 63):
        shifted = x - 1 << (y >> 1)
        return shifted | 1 if shifted >> (y >> 1) == x - 1 else 0
    if operator == RIGHT and below(y >> 1, 64):
        return x >> (y >> 1) | 1
    return 0


@inline
def on_small_ints(operator: int, left: int, right: int) -> int:
    x = small_int(left)
    if x:
        y = small_int(right)
        if y:
            return _on_ints(operator, x, y)
    return 0


@inline
def binary(operator: int, function: int, left: int, right: int) -> int:
    """`function` is CPython's own for this operator."""
    if operator != DIVIDE and operator != OTHER:
        result = on_small_ints(operator, left, right)
        if result:
            return result
    if operator == ADD:
        return add_slowly(function, left, right)
    if operator == SUBTRACT:
        return subtract_slowly(function, left, right)
    if operator == MULTIPLY:
        return multiply_slowly(function, left, right)
    if operator == DIVIDE:
        return divide(function, left, right)
    return binary_slowly(operator, function, left, right)


@rare
def add_slowly(function: int, left: int, right: int) -> int:
    if is_object(left | right) and at.ob_type[left] == at.ob_type[right]:
        kind = at.ob_type[left]
        if kind == c.STR:
            return concatenate(left, right)
        if kind == c.LIST and function == c.ADD:
            return join_lists(left, right)
        if kind == c.TUPLE and not at.COLLECTS_AS_IT_ALLOCATES:
            return call_address(at.sq_concat[at.tp_as_sequence[kind]], left, right)
    return _on_others(ADD, function, left, right)


@rare
def subtract_slowly(function: int, left: int, right: int) -> int:
    return _on_others(SUBTRACT, function, left, right)


@rare
def multiply_slowly(function: int, left: int, right: int) -> int:
    return _on_others(MULTIPLY, function, left, right)


@shared
def divide(function: int, left: int, right: int) -> int:
    return _on_others(DIVIDE, function, left, right)


@inline
def _is_real(value: int, as_int: int) -> int:
    """Whether it is a float, or an int that a float holds exactly."""
    return is_float(value) or (as_int and below((as_int >> 1) + (1 << 53), 1 << 54))


@inline
def _real(value: int, as_int: int) -> int:
    return int_to_float(as_int >> 1) if as_int else bits_of_float(value)


@inline
def _any_int(value: int) -> int:
    if not has_type(value, c.INT):
        return value if value & 1 else 0
    number = small_int(value)
    return number if number else wide_int(value)


@rare
def binary_slowly(operator: int, function: int, left: int, right: int) -> int:
    return _on_others(operator, function, left, right)


@inline
def _on_others(operator: int, function: int, left: int, right: int) -> int:
    if operator <= DIVIDE and is_float(left) and is_float(right):
        a = bits_of_float(left)
        b = bits_of_float(right)
    else:
        x = _any_int(left)
        y = _any_int(right)
        if x and y and operator != DIVIDE:
            result = _on_ints(operator, x, y)
            return result if result else apply_to_two(function, left, right)
        if not (operator <= DIVIDE and _is_real(left, x) and _is_real(right, y)):
            return apply_to_two(function, left, right)
        a = _real(left, x)
        b = _real(right, y)
    if operator == ADD:
        return make_float(float_add(a, b))
    if operator == SUBTRACT:
        return make_float(float_subtract(a, b))
    if operator == MULTIPLY:
        return make_float(float_multiply(a, b))
    return make_float(float_divide(a, b)) if b << 1 else apply_to_two(function, left, right)


@on_demand
def raise_to(function: int, base: int, exponent: int) -> int:
    x = small_int(base)
    y = small_int(exponent)
    if x and y and below(y >> 1, 63):
        result = tagged(1)
        for _ in range(y >> 1):
            result = _on_ints(MULTIPLY, result, x) if result else 0
        if result:
            return result
    if y and is_float(base) and _is_real(exponent, y):
        bits = float_power(bits_of_float(base), int_to_float(y >> 1))
        if below((bits >> 52 & _NOT_FINITE) - 1, _NOT_FINITE - 1):  # or CPython has its own rules
            return make_float(bits)
    return apply_to_two(function, base, exponent)


@shared
def power(base: int, exponent: int) -> int:
    return c.power(base, exponent, c.NONE)


@shared
def power_in_place(base: int, exponent: int) -> int:
    return c.power_in_place(base, exponent, c.NONE)


@inline
def add_to_variable(function: int, address: int, right: int) -> int:
    """Gives what the variable is to hold, or 0."""
    result = on_small_ints(ADD, at.word[address], right)
    return result if result else add_to_variable_slowly(function, address, right)


@rare
def add_to_variable_slowly(function: int, address: int, right: int) -> int:
    """A string that only the variable holds grows in place, or a loop would be quadratic."""
    left = at.word[address]
    if not (has_type(left, c.STR) and has_type(right, c.STR) and left != right):
        return add_slowly(function, left, right)
    c.append_text(address, right)
    result = at.word[address]
    at.word[address] = NOTHING if result else retain_object(c.NONE)  # None, for lack of memory
    return result


@on_demand
def negative(function: int, value: int) -> int:
    x = _any_int(value)
    if x:
        return make_int(-(x >> 1))
    if is_float(value):
        return make_float(bits_of_float(value) ^ _SIGN)
    return apply_to_one(function, value)


@on_demand
def absolute(function: int, value: int) -> int:
    x = _any_int(value)
    if x:
        return make_int(-(x >> 1)) if x < 0 else retain(value)
    if is_float(value):
        return make_float(unsigned_shift(bits_of_float(value) << 1, 1))
    return apply_to_one(function, value)


@on_demand
def to_bool(value: int) -> int:
    answer = truth(value)
    return boolean(answer) if answer >= 0 else 0


@on_demand
def to_int(value: int) -> int:
    if type_of(value) == c.INT:
        return retain(value)
    if type_of(value) == c.BOOL:
        return tagged(value == c.TRUE)
    number = as_digits(value)
    return number if number else apply_to_one(_NUMBER_TO_INT, value)


@inline
def _ordered(relation: int, x: int, y: int) -> int:
    if relation == LESS:
        return x < y
    if relation == AT_MOST:
        return x <= y
    if relation == EQUAL:
        return x == y
    if relation == UNEQUAL:
        return x != y
    return x > y if relation == GREATER else x >= y


@rare
def compare_plain(relation: int, left: int, right: int) -> int:
    """For numbers, strings, and objects that only equal themselves. UNKNOWN for anything else."""
    if has_type(left, c.STR):
        if not has_type(right, c.STR):
            return compare_strangers(relation, left, right)
        if relation >> 1 == EQUAL >> 1:
            return texts_are_equal(left, right) ^ (relation == UNEQUAL)
        return _ordered(relation, _order_of_texts(left, right), 0)
    if has_type(left, c.BYTES) and has_type(right, c.BYTES):
        answer = call_address(at.tp_richcompare[c.BYTES], left, right, relation)
        release_object(answer)  # True or False, which never die
        return answer == c.TRUE
    if is_float(left) and is_float(right):
        return _compare_reals(relation, bits_of_float(left), bits_of_float(right))
    x = _any_int(left)
    y = _any_int(right)
    if x and y:
        return _ordered(relation, x, y)
    if not (_is_real(left, x) and _is_real(right, y)):
        return compare_strangers(relation, left, right)
    return _compare_reals(relation, _real(left, x), _real(right, y))


@shared
def compare_strangers(relation: int, left: int, right: int) -> int:
    """For two values of which neither knows how to compare itself with the other."""
    if relation >> 1 != EQUAL >> 1:
        return UNKNOWN
    first = _has_no_equality(left)
    second = _has_no_equality(right)
    if not (first and second):
        are_plain = (first or _is_plain(type_of(left))) and (second or _is_plain(type_of(right)))
        if not are_plain or type_of(left) == type_of(right):
            return UNKNOWN
    return (left == right) ^ (relation == UNEQUAL)


@inline
def _is_plain(kind: int) -> int:
    return kind == c.INT or kind == c.STR or kind == c.TUPLE or kind == c.LIST or kind == c.DICT


@inline
def _has_no_equality(value: int) -> int:
    kind = type_of(value)
    is_stranger = not at.tp_flags[kind] & at.BUILT_ON_PLAIN_TYPE  # whose equality would accept it
    return value == c.NONE or (
        is_stranger and at.tp_richcompare[kind] == at.tp_richcompare[c.OBJECT]
    )


@inline
def _order_of_texts(left: int, right: int) -> int:
    if is_ascii(left) and is_ascii(right):  # even an empty one has a first byte
        difference = at.ascii_character[left] - at.ascii_character[right]
        if difference:
            return difference
    return c.compare_texts(left, right)


@inline
def _compare_reals(relation: int, a: int, b: int) -> int:
    if float_less(a, b) or float_less(b, a) or float_equal(a, b):
        return _ordered(relation, float_less(b, a), float_less(a, b))
    return relation == UNEQUAL


@rare
def compare_objects(relation: int, left: int, right: int) -> int:
    first = box(left)
    second = box(right) if first else 0
    result = c.rich_compare(first, second, relation) if second else 0
    drop_operands(first, second)
    return result


@shared
def comparison(relation: int, left: int, right: int) -> int:
    """The result as an object, which need not be a bool."""
    known = compare_plain(relation, left, right)
    return compare_objects(relation, left, right) if known == UNKNOWN else boolean(known)


@inline
def compare(relation: int, left: int, right: int) -> int:
    x = small_int(left)
    if x:
        y = small_int(right)
        if y:
            return _ordered(relation, x, y)
    elif relation >> 1 == EQUAL >> 1 and has_type(left, c.STR) and has_type(right, c.STR):
        is_known = is_ascii(left) and is_ascii(right)
        if left == right or (is_known and at.ascii_character[left] != at.ascii_character[right]):
            return (left == right) ^ (relation == UNEQUAL)
    return compare_slowly(relation, left, right)


@inline
def compare_slowly(relation: int, left: int, right: int) -> int:
    known = compare_plain(relation, left, right)
    return ask_to_compare(relation, left, right) if known == UNKNOWN else known


@rare
def ask_to_compare(relation: int, left: int, right: int) -> int:
    result = compare_objects(relation, left, right)
    if not result:
        return -1
    answer = truth(result)
    release_object(result)
    return answer


@inline
def compare_with_text(relation: int, value: int, constant: int) -> int:
    """`relation` is EQUAL or UNEQUAL."""
    if has_type(value, c.STR):
        return texts_are_equal(value, constant) ^ (relation == UNEQUAL)
    return compare_slowly(relation, value, constant)


@inline
def is_identical(left: int, right: int) -> int:
    """Where one of them is no number."""
    return left == right


@inline
def is_same(left: int, right: int) -> int:
    return left == right or (not is_object(left | right) and is_same_number(left, right))


@rare
def is_same_number(left: int, right: int) -> int:
    """A number without a box may be the one that an equal box was made from."""
    if is_float(left) and is_float(right):
        return bits_of_float(left) == bits_of_float(right)
    x = wide_int(left)
    return x and x == wide_int(right)


@inline
def truth(value: int) -> int:
    if value == c.TRUE:
        return 1
    if value == c.FALSE or value == c.NONE:
        return 0
    if value & 1:
        return value != 1
    if has_type(value, c.LIST):
        return at.ob_size[value] != 0
    return truth_of_other(value)


@shared
def truth_of_other(value: int) -> int:
    if not is_object(value):
        return 1  # zero is among the floats that keep a box
    kind = at.ob_type[value]
    if not at.tp_flags[kind] & at.HEAP_TYPE:
        if kind == c.TUPLE or kind == c.STR or kind == c.DICT:
            return at.ob_size[value] != 0  # all three keep their length in this place
        if kind == c.INT:
            return small_int(value) != 1
        if kind == c.SET or kind == c.FROZENSET:
            return at.set_used[value] != 0
    has_say = (
        (at.tp_as_number[kind] and at.nb_bool[at.tp_as_number[kind]])
        or (at.tp_as_mapping[kind] and at.mp_length[at.tp_as_mapping[kind]])
        or (at.tp_as_sequence[kind] and at.sq_length[at.tp_as_sequence[kind]])
    )
    if not has_say:
        return 1
    answer = c.is_true(retain_object(value))
    release_object(value)
    return answer
