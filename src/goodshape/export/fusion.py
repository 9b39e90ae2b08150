"""Recorded steps as loops over buffers, so that a small device needs little memory.

A step is stored in a buffer only if it must be. Otherwise each of its values is worked out inside
the one loop that uses it. A layer that is narrower than its input adds up that input value by
value, so the 2,048 units of a sine layer are never held at once.
"""

from collections import defaultdict
from dataclasses import dataclass

from goodshape.export.recorder import Step

_SUMS = ("row_sum", "row_max", "average")


@dataclass(frozen=True)
class Schedule:
    loops: list[Step]  # in order: the stored steps, and the start of each loop over members
    users: dict[Step, list[Step]]
    accumulating: set[Step]  # stored steps whose loop runs over their argument
    buffers: dict[Step, int]  # of each stored step but the inputs and outputs
    sizes: list[int]  # of the buffers


def _accumulates(step: Step, users: dict[Step, list[Step]]) -> bool:
    if step.operation != "linear":
        return step.operation in _SUMS
    (x,) = step.arguments
    return x.width > step.width and users[x] == [step] and x.block == step.block


def _reads_whole(step: Step, accumulating: set[Step]) -> bool:
    """Whether one of its values needs other places of its argument than the loop's own."""
    return step.operation in ("columns", "linear") and step not in accumulating


def _fuse(
    steps: list[Step], users: dict[Step, list[Step]], accumulating: set[Step]
) -> dict[Step, Step]:
    """For each step, the stored step in whose loop it is worked out: itself, if it is stored."""
    hosts: dict[Step, Step] = {}
    for step in reversed(steps):
        loops = {hosts[user] for user in users[step]}
        hosts[step] = step
        if len(loops) == 1 and step not in accumulating and step.operation != "input":
            (loop,) = loops
            length = loop.arguments[0].width if loop in accumulating else loop.width
            is_indexed = any(_reads_whole(user, accumulating) for user in users[step])
            # Outputs are only copied, at the end, so that they may share memory with inputs.
            fits = length == step.width and loop.block == step.block and loop.operation != "output"
            if fits and not is_indexed:
                hosts[step] = loop
    return hosts


def _lifetimes(
    loops: list[Step],
    hosts: dict[Step, Step],
    users: dict[Step, list[Step]],
    accumulating: set[Step],
) -> dict[Step, tuple[float, float]]:
    """When each stored step is first written and last read, in loops from the start."""
    times = {loop: time for time, loop in enumerate(loops)}
    starts = {loop.block: times[loop] for loop in loops if loop.operation == "members"}
    ends = {loop.block: times[loop] for loop in loops if loop.operation == "average"}

    def last_read(step: Step, user: Step) -> float:
        loop = hosts[user]
        if loop.block in ends and loop.block != step.block:
            return ends[loop.block]  # every member reads it
        may_overwrite = not (loop in accumulating or _reads_whole(user, accumulating))
        return times[loop] - 0.5 * (may_overwrite and loop.width == step.width)

    return {
        step: (
            starts[step.block] if step.operation == "average" else times[step],
            max((last_read(step, user) for user in users[step]), default=len(loops)),
        )
        for step in loops
        if step.operation not in ("input", "output", "members")
    }


def _allocate(lifetimes: dict[Step, tuple[float, float]]) -> tuple[dict[Step, int], list[int]]:
    """Widest first, each step takes the first buffer that is free for all of its life."""
    buffers: dict[Step, int] = {}
    tenants: list[list[Step]] = []
    for step in sorted(lifetimes, key=lambda step: -step.width):
        start, end = lifetimes[step]
        free = (
            place
            for place, others in enumerate(tenants)
            if all(lifetimes[other][1] < start or end < lifetimes[other][0] for other in others)
        )
        buffers[step] = next(free, len(tenants))
        if buffers[step] == len(tenants):
            tenants.append([])
        tenants[buffers[step]].append(step)
    return buffers, [others[0].width for others in tenants]


def schedule(steps: list[Step]) -> Schedule:
    steps = [step for step in steps if step.operation != "constant"]
    users: dict[Step, list[Step]] = defaultdict(list)
    for step in steps:
        for argument in step.arguments:
            users[argument].append(step)
    accumulating = {step for step in steps if _accumulates(step, users)}
    hosts = _fuse(steps, users, accumulating)
    loops = [step for step in steps if hosts[step] is step and step.operation != "input"]
    buffers, sizes = _allocate(_lifetimes(loops, hosts, users, accumulating))
    return Schedule(loops, users, accumulating, buffers, sizes)
