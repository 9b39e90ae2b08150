"""Dead times, and the linear candidates that go with them."""

import numpy as np

from goodshape.arrays import Array
from goodshape.dynamics.arx import least_squares, regressors
from goodshape.dynamics.candidates import ORDERS, Candidate
from goodshape.dynamics.runs import Records
from goodshape.dynamics.system import MAX_DEAD_TIME, Lags

_OUTPUT_LAGS, _INPUT_LAGS, _MAX_ROWS = 6, 2, 4000
_MAX_INTEGRATING_ORDER = 3
_MIN_GAIN = 20.0  # in twice the log likelihood, over no dead time


def dead_times(records: Records) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """For each input in turn, the delay at which two of its lags best predict one step.

    Two lags may sit anywhere on a broad response, so the earliest delay that keeps half of the
    best one's gain comes first, and the best second.
    """
    n_outputs = records.outputs.shape[1]
    rows = records.rows_after(records.stretches, _OUTPUT_LAGS)
    rows = rows[:: 1 + len(rows) // _MAX_ROWS]
    longest = max(stop - start for start, stop in records.stretches)
    found, delays = [0] * records.inputs.shape[1], range(min(MAX_DEAD_TIME, longest // 8) + 1)
    peaks = found.copy()
    if len(rows) < 4 * (_OUTPUT_LAGS * n_outputs + _INPUT_LAGS * len(found)):
        return tuple(found), tuple(peaks)
    for column in range(len(found)):
        lags = Lags(_OUTPUT_LAGS, _INPUT_LAGS, tuple(found), n_outputs)
        r, own = (
            regressors(records, lags, rows),
            lags.n_states + column + len(found) * np.arange(_INPUT_LAGS),
        )
        basis = np.linalg.qr(np.delete(r, own, axis=1))[0]

        def rest(columns: Array, basis: Array = basis) -> Array:
            return np.asarray(columns - basis @ (basis.T @ columns))

        targets = rest(records.filled_outputs[rows])
        every = Lags(1, len(delays) + _INPUT_LAGS, (0,), 1)
        one = Records(records.inputs[:, [column]], records.outputs, records.edges)
        lagged = rest(one.lagged_inputs(every, rows))
        errors = [least_squares(lagged[:, d : d + _INPUT_LAGS], targets)[1] for d in delays]
        gains = 2 * len(rows) * (np.log(errors[0]) - np.log(errors)).sum(axis=1)
        if gains.max() > _MIN_GAIN:
            found[column] = int(np.argmax(gains > 0.5 * gains.max()))
            peaks[column] = int(gains.argmax())
    return tuple(found), tuple(peaks)


def linear_candidates(records: Records, lags: tuple[int, int] | None) -> list[Candidate]:
    n_outputs, (earliest, peak) = records.outputs.shape[1], dead_times(records)
    none, after = (0,) * len(peak), tuple(min(n + 1, MAX_DEAD_TIME) for n in peak)
    by_input_lags = {1: (earliest, peak, after), 2: (earliest, peak, none)}
    return [
        Candidate(Lags(*order, dead, n_outputs), is_integrating)
        for order in ([lags] if lags else ORDERS)
        for dead in dict.fromkeys(by_input_lags.get(order[1], (earliest, none)))
        for is_integrating in (False, True)
        if not is_integrating or lags or order[0] <= _MAX_INTEGRATING_ORDER
    ]
