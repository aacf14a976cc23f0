"""Odd arguments for the property tests, and what a function may do with them."""

import dataclasses
import re
import traceback
import warnings
from pathlib import Path

import numpy as np
from hypothesis import given, note, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import hscale as hs

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)
REFUSALS = (TypeError, ValueError, OverflowError)
EXTREMES = [0, 1, -1, 0.5, 5e-324, 1e-300, 1e-17, 1 - 1e-16, 710, -750, 1e18, 1e160, -1.7e308]
numbers = st.sampled_from([*EXTREMES, np.nan, np.inf, -np.inf])
positives = st.sampled_from([1e-300, 1e-8, 0.01, 0.5, 1, 30, 1e8, 1e300])
shapes = arrays.array_shapes(max_dims=3, max_side=6) | st.tuples(st.integers(1, 70))
scales = st.one_of(
    st.builds(hs.CosineScale, shapes),
    st.builds(hs.FourierScale, shapes),
    st.builds(hs.WaveletScale, shapes, st.integers(2, 4), st.booleans()),
)
point_models = st.sampled_from([hs.DensityModel, hs.PoissonModel])


def unaligned(array):
    copy = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


LAYOUTS = [
    np.array,
    np.asfortranarray,
    unaligned,
    lambda a: np.flip(np.flip(a).copy()),
    lambda a: np.stack([a, a], axis=-1)[..., 0],
    lambda a: np.broadcast_to(a, a.shape),
]


@st.composite
def awkward(draw, shape, extreme=False, stacks=((), (0,), (1,), (5,), (2, 3))):
    """An array that ends in this shape, in any layout and real dtype."""
    shape = draw(st.sampled_from(stacks)) + shape
    array = np.random.default_rng(draw(st.integers(0, 9))).random(shape)
    if extreme and array.size:
        array.flat[draw(st.integers(0, array.size - 1)) :: draw(st.integers(1, 50))] = draw(numbers)
    else:
        array = array.astype(draw(st.sampled_from(["f8", "f8", ">f8", "f4", "f2", "i2", "?", "g"])))
    return draw(st.sampled_from(LAYOUTS))(array)


JUNK = st.sampled_from([None, "a", 1j, [], [[1, 2], [3]], {"a": 1}, object()])
ODD_FLOATS = st.sampled_from(
    [np.float32(0.75), np.float16(2), np.uint8(200), np.array(0.6), 10**400]
)
# A count that fits in memory may take as long as it likes, so the large ones do not fit.
ODD_INTEGERS = st.sampled_from([0, 1, 2, -1, 2.5, 3.0, np.uint8(3), True, np.nan, 10**15, 10**400])
ODD_SHAPES = arrays.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=3)


def near(value):
    return st.floats(0.1, 1.1).map(lambda ratio: ratio * value)


def odd(value):
    """What might be passed in place of this valid argument."""
    if isinstance(value, np.ndarray):
        return st.one_of(
            st.builds(lambda lay, x: lay(x), st.sampled_from(LAYOUTS), near(value)),
            awkward(value.shape, stacks=[()]),
            awkward(value.shape, stacks=[()]).map(np.sort),  # limits and axes have to rise
            awkward(value.shape, extreme=True, stacks=[()]),
            awkward(value.shape, extreme=True),
            ODD_SHAPES.flatmap(awkward),
            JUNK,
        )
    if isinstance(value, float):
        return near(value) | numbers | positives | ODD_FLOATS | JUNK
    if isinstance(value, int):
        return st.integers(value, value + 3) | ODD_INTEGERS | JUNK
    return JUNK


def assert_no_nan(result):
    """In an array or a number, or anywhere in a container or a dataclass of them."""
    if dataclasses.is_dataclass(result):
        result = vars(result)
    if isinstance(result, dict | list | tuple):
        for part in result.values() if isinstance(result, dict) else result:
            assert_no_nan(part)
    elif isinstance(result, np.ndarray | np.floating | float):
        assert not np.isnan(result).any()


def answers(function, arguments, synonyms=""):
    """Whether the call gives an answer. If not, hscale itself has to say what is at fault.

    The message has to hold an argument's name, or one of the words in `synonyms`.
    """
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            result = function(**arguments)
        except REFUSALS as error:
            *callers, last = traceback.extract_tb(error.__traceback__)
            if any(frame.name == "validate_data" for frame in callers):
                return False  # scikit-learn wants its own messages
            ours = last.filename.endswith(".pyx") or (
                Path(hs.__file__).parent in Path(last.filename).parents
                and last.line.startswith("raise")
            )
            if ours and {*arguments, *synonyms.split()} & set(re.findall(r"\w+", str(error))):
                return False
            raise
    if not any("NaN" in str(warning.message) for warning in caught):
        assert_no_nan(result)
    return True


def assert_withstands_odd_arguments(case, examples):
    """`case(draw)` gives a function and valid arguments, of which one at a time is made odd."""
    answered = []

    @settings(seeded, max_examples=examples)
    @given(st.data())
    def check(data):
        function, arguments, *synonyms = case(data.draw)
        # Whatever replaces an object is refused at once, so numbers get more of the turns.
        numeric = [k for k, v in arguments.items() if isinstance(v, int | float | np.ndarray)]
        name = data.draw(st.sampled_from([None, *arguments, *numeric * 3]))
        if name is not None:
            arguments[name] = data.draw(odd(arguments[name]))
        note(arguments)
        answered.append(answers(function, arguments, *synonyms))

    check()
    assert np.mean(answered) >= 0.2, "too few examples get past the checks of the arguments"
