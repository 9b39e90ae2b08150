"""Coding an integer whose distribution is a network's mixture of three logistics.

A number becomes a few yes-or-no questions, each with a probability from the mixture's
distribution function, for a binary arithmetic coder. One routine serves both directions: the
encoder passes the answer in, and the decoder gets it back.

Only + − × ÷ and floor touch a probability, and IEEE 754 fixes their every bit. The exponentials
come from a table that is itself a running product.
"""

import numpy as np

from goodshape.arrays import Array
from goodshape.codec.nets import LOG_SCALE_LIMIT, VALUE_SCALE
from goodshape.runtime.compiler import exact_kernel, integer

# The entries of a coder's state.
LOW, HIGH, CODE, POSITION, DECODING = range(5)
# How symbols lie on the mixture's axis: evenly, or as zero and the odd numbers.
EVEN, ODD = 0, 1
N_ODDS = 2 * 4 * 8

_STEPS, _REACH = 64, 24  # table entries for each unit, and units each way
_DECAY = np.cumprod([1.0] + [0.9844964370054085] * (_STEPS * _REACH + 1))  # exp(−i / 64)
_SIGMOID = 1.0 / (1.0 + np.concatenate([1.0 / _DECAY[-2:0:-1], _DECAY]))
_LEARNING_RATE = 0.008


def new_state(content: Array | None = None) -> Array:
    """An encoder's, or the decoder's of `content`."""
    if content is None:
        return np.array([0, 2**32 - 1, 0, 0, 0])
    return np.array([0, 2**32 - 1, int.from_bytes(content[:4].tobytes().ljust(4, b"\0")), 4, 1])


def finish(state: Array, buffer: Array) -> bytes | None:
    """The encoder's bytes, or None if they did not fit. The decoder reads zeros past the end."""
    if state[POSITION] > len(buffer):
        return None
    return buffer[: state[POSITION]].tobytes() + bytes([(state[LOW] >> 24) + 1])


@exact_kernel
def _decay(x: float) -> float:
    """exp(−x) for x ≥ 0, to the table's steps."""
    return _DECAY[int(min(x, _REACH) * _STEPS + 0.5)]


@exact_kernel
def load_mixture(outputs: Array, first: int, lane: int, mixture: Array) -> float:
    """Set `mixture` to three weights, means and inverse scales, and return its mean."""
    top = max(outputs[first, lane], outputs[first + 1, lane], outputs[first + 2, lane])
    total, mean = 0.0, 0.0
    for j in range(3):
        mixture[j] = _decay((top - outputs[first + j, lane]) / VALUE_SCALE)
        total += mixture[j]
    for j in range(3):
        mixture[j] /= total
        mixture[3 + j] = outputs[first + 3 + j, lane] / VALUE_SCALE
        log_scale = outputs[first + 6 + j, lane] / VALUE_SCALE
        inverse = _decay(min(abs(log_scale), LOG_SCALE_LIMIT))
        mixture[6 + j] = inverse if log_scale > 0 else 1.0 / inverse
        mean += mixture[j] * mixture[3 + j]
    return mean


@exact_kernel
def below(mixture: Array, origin: float, step: float, layout: int, symbol: int) -> float:
    """The probability of `symbol` or less, where symbol k stands at origin + k × step."""
    edge = symbol + 0.5
    if layout == ODD:
        edge = 0.25 if symbol == 0 else -0.25 if symbol == -1 else float(symbol + (symbol < 0))
    x, total = origin + edge * step, 0.0
    for j in range(3):
        place = (min(max((x - mixture[3 + j]) * mixture[6 + j], -_REACH), _REACH) + _REACH) * _STEPS
        i = int(place)
        total += mixture[j] * (_SIGMOID[i] + (place - i) * (_SIGMOID[i + 1] - _SIGMOID[i]))
    return total


@exact_kernel
def _ask(
    state: Array, buffer: Array, odds: Array, kind: int, yes: float, no: float, answer: bool
) -> bool:
    """Code one answer, given the masses on its two sides.

    The odds of each kind of question are corrected as the image goes, which adapts to it.
    """
    yes, no = max(yes, 0.0) + 1e-12, max(no, 0.0) + 1e-12
    slot = 8 * kind + int(7.999 * yes / (yes + no))
    yes *= odds[slot]
    p = yes / (yes + no)
    low, high = state[LOW], state[HIGH]
    middle = low + ((high - low) * (1 + int(p * 65534.0)) >> 16)
    if state[DECODING]:
        answer = state[CODE] <= middle
    low, high = (low, middle) if answer else (middle + 1, high)
    odds[slot] = min(max(odds[slot] * (1.0 + _LEARNING_RATE * (answer - p)), 1e-3), 1e3)
    while (low ^ high) >> 24 == 0:
        position = state[POSITION]
        if state[DECODING]:
            following = integer(buffer[position]) if position < len(buffer) else 0
            state[CODE] = (state[CODE] << 8 | following) & 0xFFFFFFFF
        elif position < len(buffer):
            buffer[position] = low >> 24
        state[POSITION] += 1
        low, high = low << 8 & 0xFFFFFFFF, (high << 8 | 255) & 0xFFFFFFFF
    state[LOW], state[HIGH] = low, high
    return answer


@exact_kernel
def code_symbol(
    state: Array,
    buffer: Array,
    odds: Array,
    mixture: Array,
    origin: float,
    step: float,
    layout: int,
    least: int,
    most: int,
    symbol: int,
) -> int:
    """Code a symbol from `least` ≤ 0 to `most` ≥ 0. The two ends take the mixture's tails.

    The questions are: is it zero, is it negative, then ever wider ranges outward, then halves.
    """
    kind = 4 * layout
    under = below(mixture, origin, step, layout, integer(-1)) if least < 0 else 0.0
    over = 1.0 - below(mixture, origin, step, layout, integer(0)) if most > 0 else 0.0
    if least == most or _ask(
        state, buffer, odds, kind, 1.0 - under - over, under + over, symbol == 0
    ):
        return 0
    is_negative = most == 0 or (
        least < 0 and _ask(state, buffer, odds, kind + 1, under, over, symbol < 0)
    )
    # The size lies from `near` to `far`; `outer` is the mass from `near` on, `beyond` past `far`.
    near, far = 1, -least if is_negative else most
    outer, beyond, is_bounded = under if is_negative else over, 0.0, False
    while near < far:
        cut = (near + far) // 2 if is_bounded else min(near + near // 3, far - 1)
        rest = below(mixture, origin, step, layout, -cut - 1 if is_negative else cut)
        rest = rest if is_negative else 1.0 - rest
        if _ask(
            state,
            buffer,
            odds,
            kind + 2 + is_bounded,
            outer - rest,
            rest - beyond,
            abs(symbol) <= cut,
        ):
            far, beyond, is_bounded = cut, rest, True
        else:
            near, outer = cut + 1, rest
    return -near if is_negative else near


@exact_kernel
def rough_log(x: float) -> float:
    """log₂ x for x > 0, joined by straight lines between powers of two."""
    power = 0.0
    while x >= 2.0:
        x, power = x * 0.5, power + 1.0
    while x < 1.0:
        x, power = x * 2.0, power - 1.0
    return power + x - 1.0
