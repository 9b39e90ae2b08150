"""What the blocks' network is told about a code, from those that were decoded before it.

The code is that of frequency (u, v). "Across" is the mean of the blocks to the left and right, and
"down" of those above and below.
"""

from collections import namedtuple
from typing import Any

from goodshape.arrays import Array
from goodshape.codec.lossy.dct import BASIS, SIDE, UNIT
from goodshape.codec.lossy.entropy import rough_log
from goodshape.runtime.compiler import exact_kernel

# A feature for across is followed by its like for down.
FEATURES = tuple(
    """
    size_u1 size_v1 size_u1_v1 size_u2 size_v2 size_u1_next_v size_v1_next_u size_knight
    size_across size_down size_u1_across size_u1_down size_v1_across size_v1_down
    recent_activity lasting_activity recent_activity_around lasting_activity_around
    code_across code_down jump_across jump_down jump_spread_across jump_spread_down
    u_activity v_activity code_u2 code_v2 typical_lower gradient_across gradient_down
    u_activity_across v_activity_down size_far typical product_1 product_2
    log_scale u v inverse_u inverse_v colour missing_neighbours
    """.split()  # noqa: SIM905
)
_Places = namedtuple("_Places", FEATURES)  # type: ignore[misc]
_AT: Any = _Places(*range(len(FEATURES)))
N_RELATIVE = FEATURES.index("log_scale")  # the features before it count relative to the scale


@exact_kernel
def note(edges: Array, activity: Array, u: int, v: int, at: int, value: float) -> None:
    """Add a decoded code to its block's values at its four edges, and to its running sizes."""
    edges[0, u, at] += value * BASIS[v, 0] / UNIT
    edges[1, u, at] += value * BASIS[v, SIDE - 1] / UNIT
    edges[2, v, at] += value * BASIS[u, 0] / UNIT
    edges[3, v, at] += value * BASIS[u, SIDE - 1] / UNIT
    if u + v:
        size = abs(value)
        activity[0, at] += (size - activity[0, at]) * 0.2
        activity[1, at] += (size - activity[1, at]) * 0.04
        activity[2 + u, at] += (size - activity[2 + u, at]) * 0.35
        activity[2 + SIDE + v, at] += (size - activity[2 + SIDE + v, at]) * 0.35


@exact_kernel
def describe(
    codes: Array,
    edges: Array,
    activity: Array,
    typical: Array,
    u: int,
    v: int,
    colour: int,
    at: int,
    around: Array,
    x: Array,
) -> float:
    """Set `x` to a code's context, and return the local scale."""
    left, right, above, under = around[0], around[1], around[2], around[3]
    p, q = u + 2, v + 2
    x[_AT.size_u1], x[_AT.size_v1] = abs(codes[p - 1, q, at]), abs(codes[p, q - 1, at])
    x[_AT.size_u1_v1], x[_AT.size_u2], x[_AT.size_v2] = (
        abs(codes[p - 1, q - 1, at]),
        abs(codes[p - 2, q, at]),
        abs(codes[p, q - 2, at]),
    )
    x[_AT.size_u1_next_v], x[_AT.size_v1_next_u] = (
        abs(codes[p - 1, q + 1, at]),
        abs(codes[p + 1, q - 1, at]),
    )
    x[_AT.size_knight] = 0.5 * (abs(codes[p - 2, q - 1, at]) + abs(codes[p - 1, q - 2, at]))
    for k in range(2):
        one, other = (left, right) if k == 0 else (above, under)
        x[_AT.size_across + k] = 0.5 * (abs(codes[p, q, one]) + abs(codes[p, q, other]))
        x[_AT.size_u1_across + k] = 0.5 * (abs(codes[p - 1, q, one]) + abs(codes[p - 1, q, other]))
        x[_AT.size_v1_across + k] = 0.5 * (abs(codes[p, q - 1, one]) + abs(codes[p, q - 1, other]))
        x[_AT.recent_activity + k] = activity[k, at]
        x[_AT.recent_activity_around + k] = 0.25 * (
            activity[k, left] + activity[k, right] + activity[k, above] + activity[k, under]
        )
        x[_AT.code_across + k] = codes[p, q, one] * 0.5 + codes[p, q, other] * 0.5
        # The jumps across two opposite edges, which this code's cosine could close.
        line, wave = (u, v) if k == 0 else (v, u)
        before = edges[2 * k + 1, line, one] - edges[2 * k, line, at] if one else 0.0
        after = edges[2 * k, line, other] - edges[2 * k + 1, line, at] if other else 0.0
        after = -after if wave & 1 else after
        x[_AT.jump_across + k], x[_AT.jump_spread_across + k] = (
            (before + after) * 2 / (1 + wave),
            abs(before - after) / (1 + wave),
        )
        lower_p, lower_q = (p, q - 1) if k == 0 else (p - 1, q)
        x[_AT.gradient_across + k] = codes[lower_p, lower_q, one] - codes[lower_p, lower_q, other]
        row = 2 + u if k == 0 else 2 + SIDE + v
        x[_AT.u_activity_across + k] = 0.5 * (activity[row, one] + activity[row, other])
    x[_AT.size_far] = (
        abs(codes[p - 2, q - 2, at]) + abs(codes[p - 2, q + 1, at]) + abs(codes[p + 1, q - 2, at])
    ) / 3
    x[_AT.typical] = 2 * typical[p, q]
    # A feature that is a product of a row and a column gives c(u, v) from three lower codes.
    for k in range(1, 3):
        corner = 1.0 * codes[p - k, q - k, at]
        one_way, other_way = 1.0 * codes[p - k, q, at], 1.0 * codes[p, q - k, at]
        product = 2.0 * one_way * other_way * corner
        x[_AT.product_1 + k - 1] = product / (
            4.0 + one_way * one_way + other_way * other_way + corner * corner
        )
    x[_AT.u_activity], x[_AT.v_activity] = activity[2 + u, at], activity[2 + SIDE + v, at]
    x[_AT.code_u2], x[_AT.code_v2] = codes[p - 2, q, at], codes[p, q - 2, at]
    x[_AT.typical_lower] = 0.5 * (typical[p - 1, q] + typical[p, q - 1])
    scale = (
        0.4
        + 0.15
        * (x[_AT.size_u1] + x[_AT.size_v1] + x[_AT.recent_activity] + x[_AT.recent_activity_around])
        + 0.1 * (x[_AT.size_across] + x[_AT.size_down] + x[_AT.typical_lower] + x[_AT.size_u1_v1])
    )
    scale += 0.1 * (abs(x[_AT.jump_across]) + abs(x[_AT.jump_down])) / (u + v)
    x[_AT.log_scale], x[_AT.u], x[_AT.v] = min(rough_log(scale), 4.0), u / 8, v / 8
    x[_AT.inverse_u], x[_AT.inverse_v] = 2 / (1 + u), 2 / (1 + v)
    x[_AT.colour], x[_AT.missing_neighbours] = (
        colour,
        (left == 0) + (right == 0) + (above == 0) + (under == 0),
    )
    return scale
