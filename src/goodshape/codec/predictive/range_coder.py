"""A range coder for choices among eight bins. One routine serves both directions."""

import numpy as np

from goodshape.arrays import Array
from goodshape.codec.lanes import LANES, number_at
from goodshape.runtime.compiler import exact_kernel, integer

N_BINS, PRECISION = 8, 20  # the bins' counts add up to 2^PRECISION
# A state holds the interval's low end, or when decoding the code's distance from that.
LOW, RANGE, POSITION, DECODING = range(4)
_WORD, _WINDOW = 16, 56  # bits that leave at once, and bits of the state
_MIN_RANGE = 1 << (_WINDOW - 2 * _WORD + 8)


def encoder_state() -> Array:
    return np.array([0, 1 << _WINDOW, 0, 0])


def decoder_state(content: bytes) -> Array:
    start = content[: _WINDOW // 8].ljust(_WINDOW // 8, b"\0")
    return np.array([int.from_bytes(start), 1 << _WINDOW, len(start), 1])


def finish(state: Array, buffer: Array) -> bytes | None:
    """The encoder's bytes, or None if they did not fit. The decoder reads zeros past the end."""
    low, size, position = map(int, state[:DECODING])
    if position > len(buffer):
        return None
    unit = 1 << (size.bit_length() - 1)
    code = (int.from_bytes(buffer[:position].tobytes()) << _WINDOW) + low + -low % unit
    return code.to_bytes(position + _WINDOW // 8).rstrip(b"\0")


@exact_kernel
def code_bins(state: Array, buffer: Array, counts: Array, is_open: Array, bins: Array) -> None:
    """Code a bin for each open lane. `counts[j]` holds the total count of the bins before j."""
    low, size, position, is_decoding = state[LOW], state[RANGE], state[POSITION], state[DECODING]
    for i in range(LANES):
        if not is_open[i]:
            continue
        unit, chosen = size >> PRECISION, integer(bins[i])
        if is_decoding:
            count, chosen = np.float32(np.uint64(low) // np.uint64(unit)), 0
            for j in range(1, N_BINS):
                chosen += number_at(counts, j * LANES + i) <= count
            bins[i] = chosen
        start = integer(number_at(counts, chosen * LANES + i))
        size = unit * max(1, integer(number_at(counts, (chosen + 1) * LANES + i)) - start)
        low = min(low - unit * start, size - 1) if is_decoding else low + unit * start
        while size < _MIN_RANGE:
            if is_decoding:
                for at in range(position, position + 2):
                    low = low << 8 | (integer(buffer[at]) if at < len(buffer) else 0)
            else:
                word, at = low >> (_WINDOW - _WORD), position + 1
                while at < len(buffer) and (word or at >= position):  # with any carry
                    word += integer(buffer[at]) if at < position else 0
                    buffer[at], word, at = word & 255, word >> 8, at - 1
                low = (low & ((1 << (_WINDOW - _WORD)) - 1)) << _WORD
            size, position = size << _WORD, position + 2
    state[LOW], state[RANGE], state[POSITION] = low, size, position
