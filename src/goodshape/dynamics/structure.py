"""Dead times, and the linear candidates that go with them."""

import numpy as np

from goodshape.arrays import Array
from goodshape.dynamics.arx import least_squares, regressors
from goodshape.dynamics.candidates import ORDERS, Candidate
from goodshape.dynamics.runs import Records
from goodshape.dynamics.system import MAX_DEAD_TIME, Lags

_OUTPUT_LAGS, _INPUT_LAGS, _MAX_ROWS = 6, 2, 4000
_MIN_GAIN = 20.0  # in twice the log likelihood, over no dead time


def dead_times(records: Records) -> tuple[int, ...]:
    """For each input in turn, the delay at which two of its lags best predict one step.

    Two lags may sit anywhere on a broad response, so the answer is the earliest delay that keeps
    half of the best one's gain.
    """
    n_outputs = records.outputs.shape[1]
    rows = records.rows_after(records.stretches, _OUTPUT_LAGS)
    rows = rows[:: 1 + len(rows) // _MAX_ROWS]
    longest = max(stop - start for start, stop in records.stretches)
    found, delays = [0] * records.inputs.shape[1], range(min(MAX_DEAD_TIME, longest // 8) + 1)
    if len(rows) < 4 * (_OUTPUT_LAGS * n_outputs + _INPUT_LAGS * len(found)):
        return tuple(found)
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
    return tuple(found)


def linear_candidates(records: Records, lags: tuple[int, int] | None) -> list[Candidate]:
    n_outputs, found = records.outputs.shape[1], dead_times(records)
    orders = [lags] if lags else ORDERS
    none, later = (0,) * len(found), tuple(min(n + 1, MAX_DEAD_TIME) for n in found)
    return [
        Candidate(Lags(*order, dead, n_outputs), is_integrating)
        for order in orders
        for dead in dict.fromkeys([found, later if order[1] < _INPUT_LAGS else none])
        for is_integrating in (False, True)
        if not is_integrating or lags or order[0] <= 3
    ]
