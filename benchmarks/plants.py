"""Simulated plants, each giving (inputs, noise-free outputs) for a count of rows."""

import numpy as np
from scipy.signal import butter, cheby1, lfilter


def steps(n, rng, hold, low=-1.0, high=1.0):
    lengths = rng.integers(1, 2 * hold, n)
    return np.repeat(rng.uniform(low, high, n), lengths)[:n]


def integrate(slope, state, inputs, dt, substeps=4):
    """By the midpoint rule. Each row has the state before that row's input acts."""
    states, h = [], dt / substeps
    for u in inputs:
        states.append(state := np.array(state, float))
        for _ in range(substeps):
            state = state + h * np.array(slope(state + h / 2 * np.array(slope(state, u)), u))
    return np.array(states)


def wiener_hammerstein(n, rng):
    u = lfilter(*butter(2, 0.4), rng.normal(size=n))
    middle = lfilter(*cheby1(3, 0.5, 0.2), u)
    return u, lfilter(*butter(2, 0.25), np.minimum(middle, 0.2 + 0.2 * middle))


def heater(n, rng):
    """Power goes with the square of the input, and arrives 25 rows late."""
    u = steps(n, rng, 40, 0, 1)
    return u, lfilter([0] * 25 + [0.01], np.poly([0.95, 0.8]), u**2)


def reactor(n, rng):
    """Van de Vusse's, whose gain changes sign."""
    u = steps(n, rng, 25, 5, 90)

    def slope(x, u):
        return u * (10 - x[0]) - 50 * x[0] - 10 * x[0] ** 2, 50 * x[0] - (100 + u) * x[1]

    return u, integrate(slope, (3, 1.1), u, 0.002)[:, 1]


def pendulum(n, rng):
    u = steps(n, rng, 8, -0.55, 0.55)
    return u, integrate(lambda x, u: (x[1], u - np.sin(x[0]) - 0.4 * x[1]), (0, 0), u, 0.3)[:, 0]


def hysteresis(n, rng):
    """A Bouc–Wen damper, whose force is a hidden state."""
    u = 6 * lfilter(*butter(3, 0.12), rng.normal(size=n))

    def slope(x, u):
        hidden = x[1] - 0.8 * abs(x[1]) * x[2] - 0.3 * x[1] * abs(x[2])
        return x[1], u - 0.1 * x[1] - x[0] - x[2], hidden

    return u, integrate(slope, (0, 0, 0), u, 0.2)[:, 0]


def four_tanks(n, rng):
    """Johansson's, with two pumps and two measured levels."""
    u = np.column_stack([steps(n, rng, 30, 1.5, 4.5) for _ in range(2)])

    def slope(x, u):
        out = 0.1 * np.sqrt(np.maximum(x, 0))
        inflow = 0.11 * np.array([0.43 * u[0], 0.34 * u[1], 0.66 * u[1], 0.57 * u[0]])
        return inflow - out + [out[2], out[3], 0, 0]

    return u, integrate(slope, (12, 9, 4.7, 3.5), u, 5.0)[:, :2]


def linear(n, rng):
    u = rng.normal(size=(n, 2))
    first = lfilter([0, 0.5, 0.3], [1, -1.5, 0.7], u[:, 0])
    return u, first + lfilter([0, 0, 0, 0, 1], [1, -0.9], u[:, 1])


# With the rows to train on, and the noise as a fraction of the outputs' deviation.
PLANTS = {
    wiener_hammerstein: (6000, 0.01),
    heater: (1500, 0.05),
    reactor: (1500, 0.02),
    pendulum: (2000, 0.03),
    hysteresis: (4000, 0.01),
    four_tanks: (3000, 0.02),
    linear: (400, 0.2),
}


def record(plant, seed):
    """Inputs, measured outputs and true outputs, each as (rows, columns)."""
    (n, noise), rng = PLANTS[plant], np.random.default_rng(seed)
    u, y = (each.reshape(n, -1) for each in plant(n, rng))
    return u, y + noise * y.std(axis=0) * rng.normal(size=y.shape), y
