"""Write robot_arm.csv: the project's simulation of the 1998 paper's arm."""

from pathlib import Path

import numpy as np

from goodshape.papers.arm import INPUTS, MOVES, simulate_arm

np.savetxt(
    Path(__file__).with_name("robot_arm.csv"),
    np.hstack(simulate_arm()),
    fmt="%.9f",
    delimiter=",",
    header=",".join(INPUTS + MOVES),
    comments="",
)
