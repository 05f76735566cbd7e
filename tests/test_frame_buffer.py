import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from async_rl import FrameBuffer


@given(st.integers(1, 4), st.lists(st.integers(0, 255), max_size=12))
def test_it_holds_the_newest_frames_oldest_first(phi_length, values):
    buffer, twin = FrameBuffer([2, phi_length, 3]), [0] * phi_length
    for value in values:
        preview = buffer.get_buffer_with(np.full((2, 3), value))
        assert buffer.get_buffer()[1, :, 2].tolist() == twin
        buffer.add_state_to_buffer(np.full((2, 3), value))
        twin = [*twin[1:], value]
        assert preview[1, :, 2].tolist() == twin
        assert np.array_equal(buffer.get_buffer(), preview)


def test_a_state_without_the_environment_axis_is_broadcast():
    buffer = FrameBuffer([2, 2, 2])
    buffer.add_state_to_buffer([1, 2])
    assert buffer.get_buffer().tolist() == [[[0, 0], [1, 2]]] * 2
    assert buffer.get_buffer_with([3, 4]).tolist() == [[[1, 2], [3, 4]]] * 2


def test_what_was_read_does_not_change_later():
    buffer = FrameBuffer([1, 1, 1])
    before = buffer.get_buffer()
    buffer.add_state_to_buffer([7])
    assert before.tolist() == [[[0]]]


def test_fill_starts_one_environment_anew_and_reset_zeroes_all():
    buffer = FrameBuffer([2, 3], np.float32)
    buffer.add_state_to_buffer([0.5, 1.5])
    buffer.fill(1, 9)
    assert buffer.get_buffer().tolist() == [[0, 0, 0.5], [9, 9, 9]]
    buffer.reset()
    assert not buffer.get_buffer().any()


def test_frames_are_bytes_by_default():
    assert FrameBuffer([1, 4, 84, 84]).get_buffer().dtype == np.uint8
