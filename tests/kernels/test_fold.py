import functools
import operator

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrfast.errors import RecordError
from mrfast.kernels import steps
from mrfast.kernels.memory.column import Column, Indices
from mrfast.kernels.objects.values import decode_values, encode_value
from mrfast.kernels.shuffle.fold import Operation, States

FOLDS = {
    Operation.ADD: (None, operator.add),
    Operation.TOTAL: (functools.partial(operator.add, 0), operator.add),
    Operation.MIN: (None, min),
    Operation.MAX: (None, max),
    Operation.FIRST: (None, lambda first, _: first),
    Operation.CALL: (str, lambda text, value: f"{text},{value}"),
}
numbers = st.one_of(
    st.integers(-200, 200),
    st.sampled_from([2**63 - 1, -(2**63), 2**62, 2**70, -0.0, True]),
    st.floats(),
)
groups = st.lists(st.integers(0, 3), max_size=10)
# A batch is either all ones, as in counting, or anything.
batches = st.lists(st.tuples(groups, st.none() | st.lists(numbers, min_size=10, max_size=10)))


@pytest.mark.parametrize("operation", FOLDS)
@given(batches=batches)
def test_states_are_what_python_gives(operation, batches):
    create, add = FOLDS[operation]
    states, numbering, expected = States(operation, create, add), {}, {}
    for keys, values in batches:
        if values is None:
            column = Column.repeat(encode_value(1), len(keys))
        else:
            column = Column(map(encode_value, values[: len(keys)]))
        rows = [numbering.setdefault(key, len(numbering)) for key in keys]
        states.update(Indices(rows), len(numbering), column)
        for group, value in zip(rows, decode_values(column), strict=True):
            start = create or (lambda value: value)
            expected[group] = add(expected[group], value) if group in expected else start(value)
    assert repr(decode_values(states.encoded())) == repr(list(expected.values()))


def test_growing_states_are_charged_for_and_steady_ones_are_not():
    def measured(add):
        states = States(Operation.CALL, None, add)
        states.update(Indices([0] * 1000), 1, Column([encode_value("x" * 100)] * 1000))
        states.measure()
        return states.footprint

    assert measured(operator.add) > 100_000 > 50 * measured(max)


@pytest.mark.parametrize("step", [steps.Map, steps.KeyBy, steps.Filter, steps.FlatMap])
def test_stop_iteration_in_a_function_is_a_failure(step):
    with pytest.raises(RecordError, match="'culprit'") as caught:
        list(step(lambda _: next(iter(())), ["culprit"]))
    assert isinstance(caught.value.__cause__, StopIteration)


@pytest.mark.parametrize(("count_ones", "is_dense"), [(True, True), (False, False)])
def test_ones_are_counted_alike_with_and_without_the_dense_counters(count_ones, is_dense):
    states = States(Operation.ADD, None, operator.add, count_ones=count_ones)
    states.update(Indices([0, 1, 0, 0]), 2, Column.repeat(encode_value(1), 4))
    # A counter is charged for itself and for the state that it will become.
    assert states.footprint == 2 * (20 if is_dense else 16)
    states.update(Indices([1]), 2, Column([encode_value(0.5)]))
    assert list(decode_values(states.encoded())) == [3, 1.5]
