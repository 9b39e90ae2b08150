"""Timing and printing for the benchmarks. Run nothing else beside them."""

import time


def seconds(function, repeats=5):
    """The least time of a call, after one to warm up."""
    function()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def paired(first, second, repeats=5):
    """The least times of two calls, taken in turn so that a noisy moment hits both."""
    return tuple(
        map(
            min,
            zip(*((seconds(first, 1), seconds(second, 1)) for _ in range(repeats)), strict=True),
        )
    )


def verdict(measure, value, *, least=None, most=None):
    met = (least is None or value >= least) and (most is None or value <= most)
    bounds = [
        f"{word} {bound:g}" for word, bound in (("≥", least), ("≤", most)) if bound is not None
    ]
    print(
        f"{measure:<62} {value:>10.4g}   {'met' if met else 'MISSED'} ({', '.join(bounds)})",
        flush=True,
    )
