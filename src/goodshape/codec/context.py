"""What the cells' network is told about a code, from those that were decoded before it."""

from goodshape.arrays import Array
from goodshape.codec.cosines import BASIS, SIDE, UNIT
from goodshape.codec.entropy import rough_log
from goodshape.runtime.compiler import exact_kernel

N_RELATIVE = 37  # the first inputs, which count relative to the local scale


@exact_kernel
def note(edges: Array, activity: Array, u: int, v: int, at: int, value: float) -> None:
    """Add a decoded code to its cell's values at its four edges, and to its running sizes."""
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
    x[0], x[1] = abs(codes[p - 1, q, at]), abs(codes[p, q - 1, at])
    x[2], x[3], x[4] = (
        abs(codes[p - 1, q - 1, at]),
        abs(codes[p - 2, q, at]),
        abs(codes[p, q - 2, at]),
    )
    x[5], x[6] = abs(codes[p - 1, q + 1, at]), abs(codes[p + 1, q - 1, at])
    x[7] = 0.5 * (abs(codes[p - 2, q - 1, at]) + abs(codes[p - 1, q - 2, at]))
    for k in range(2):
        one, other = (left, right) if k == 0 else (above, under)
        x[8 + k] = 0.5 * (abs(codes[p, q, one]) + abs(codes[p, q, other]))
        x[10 + k] = 0.5 * (abs(codes[p - 1, q, one]) + abs(codes[p - 1, q, other]))
        x[12 + k] = 0.5 * (abs(codes[p, q - 1, one]) + abs(codes[p, q - 1, other]))
        x[14 + k] = activity[k, at]
        x[16 + k] = 0.25 * (
            activity[k, left] + activity[k, right] + activity[k, above] + activity[k, under]
        )
        x[18 + k] = codes[p, q, one] * 0.5 + codes[p, q, other] * 0.5
        # The jumps across two opposite edges, which this code's cosine could close.
        line, wave = (u, v) if k == 0 else (v, u)
        before = edges[2 * k + 1, line, one] - edges[2 * k, line, at] if one else 0.0
        after = edges[2 * k, line, other] - edges[2 * k + 1, line, at] if other else 0.0
        after = -after if wave & 1 else after
        x[20 + k], x[22 + k] = (before + after) * 2 / (1 + wave), abs(before - after) / (1 + wave)
        lower_p, lower_q = (p, q - 1) if k == 0 else (p - 1, q)
        x[29 + k] = codes[lower_p, lower_q, one] - codes[lower_p, lower_q, other]
        row = 2 + u if k == 0 else 2 + SIDE + v
        x[31 + k] = 0.5 * (activity[row, one] + activity[row, other])
    x[33] = (
        abs(codes[p - 2, q - 2, at]) + abs(codes[p - 2, q + 1, at]) + abs(codes[p + 1, q - 2, at])
    ) / 3
    x[34] = 2 * typical[p, q]
    # A feature that is a product of a row and a column gives c(u, v) from three lower codes.
    for k in range(1, 3):
        corner = 1.0 * codes[p - k, q - k, at]
        one_way, other_way = 1.0 * codes[p - k, q, at], 1.0 * codes[p, q - k, at]
        product = 2.0 * one_way * other_way * corner
        x[34 + k] = product / (4.0 + one_way * one_way + other_way * other_way + corner * corner)
    x[24], x[25] = activity[2 + u, at], activity[2 + SIDE + v, at]
    x[26], x[27] = codes[p - 2, q, at], codes[p, q - 2, at]
    x[28] = 0.5 * (typical[p - 1, q] + typical[p, q - 1])
    scale = 0.4 + 0.15 * (x[0] + x[1] + x[14] + x[16]) + 0.1 * (x[8] + x[9] + x[28] + x[2])
    scale += 0.1 * (abs(x[20]) + abs(x[21])) / (u + v)
    x[37], x[38], x[39] = min(rough_log(scale), 4.0), u / 8, v / 8
    x[40], x[41] = 2 / (1 + u), 2 / (1 + v)
    x[42], x[43] = colour, (left == 0) + (right == 0) + (above == 0) + (under == 0)
    return scale
