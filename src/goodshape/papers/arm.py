"""A simulation of the 1998 paper's robot task, whose measurements were never published.

A three-joint arm carries a camera in its hand, looking straight down. From the angles of the
shoulder and the elbow, and the target's position and size in the image, the network must give
the three joint moves that bring the hand to the target.
"""

import numpy as np

from goodshape.arrays import Array

INPUTS = ("shoulder", "elbow", "image_x", "image_y", "image_size")
MOVES = ("move_base", "move_shoulder", "move_elbow")
PAPER_ROWS = 1107

_UPPER_ARM, _FOREARM = 0.5, 0.73  # metres
_TARGET_RADIUS = 0.05


def hand(base: Array, shoulder: Array, elbow: Array) -> tuple[Array, Array, Array]:
    """Forward kinematics: the hand's x, y and z, with angles in radians."""
    reach = _UPPER_ARM * np.cos(shoulder) + _FOREARM * np.cos(shoulder + elbow)
    height = _UPPER_ARM * np.sin(shoulder) + _FOREARM * np.sin(shoulder + elbow)
    return reach * np.cos(base), reach * np.sin(base), height


def simulate_arm(n_rows: int = PAPER_ROWS, seed: int = 0) -> tuple[Array, Array]:
    """Inputs (rows, 5) and joint moves (rows, 3), free of noise."""
    rng = np.random.default_rng(seed)
    shoulder, elbow = rng.uniform(0.7, 1.3, n_rows), rng.uniform(-2.1, -1.5, n_rows)
    image_x, image_y = rng.uniform(-0.4, 0.4, (2, n_rows))
    depth = rng.uniform(0.15, 0.4, n_rows)

    # The inverse perspective transform of a pinhole camera, then inverse kinematics.
    x, y, z = hand(np.zeros(n_rows), shoulder, elbow)
    x, y, z = x + image_x * depth, y + image_y * depth, z - depth
    reach = np.hypot(x, y)
    cosine = (reach**2 + z**2 - _UPPER_ARM**2 - _FOREARM**2) / (2 * _UPPER_ARM * _FOREARM)
    new_elbow = -np.arccos(cosine)
    offset = np.arctan2(_FOREARM * np.sin(new_elbow), _UPPER_ARM + _FOREARM * cosine)
    new_shoulder = np.arctan2(z, reach) - offset

    inputs = np.column_stack([shoulder, elbow, image_x, image_y, _TARGET_RADIUS / depth])
    return inputs, np.column_stack([np.arctan2(y, x), new_shoulder - shoulder, new_elbow - elbow])
