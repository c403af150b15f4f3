"""The ways in which a suspended generator can end."""

import pytest

each_ending = pytest.mark.parametrize("ending", ["exhaust", "close", "throw", "drop"])


def end(generator, ending):
    """To drop it is left to the caller."""
    if ending == "exhaust":
        assert list(generator) == []
    elif ending == "close":
        generator.close()
    elif ending == "throw":
        with pytest.raises(KeyError):
            generator.throw(KeyError())
