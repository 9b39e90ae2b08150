"""Reading clean CSV files of 100 MB, against pandas.read_csv: python benchmarks/reading.py"""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from timing import verdict

from goodshape.tables.read import read_table


def cpu_seconds(read, path):
    start = time.process_time()
    read(path)
    return time.process_time() - start


rng, n = np.random.default_rng(0), 20_000
numbers = pd.DataFrame(rng.normal(size=(n, 10))).add_prefix("x")
TABLES = {
    "full precision": numbers,
    "three decimals": numbers.round(3),
    "with text and gaps": numbers.round(5).assign(
        x0=rng.choice(["zinc", "bare steel"], n), x1=numbers.x1.mask(numbers.x2 > 2)
    ),
}
with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "clean.csv")
    for name, table in TABLES.items():
        header, rows = table.to_csv(index=False).split("\n", 1)
        path.write_text(f"{header}\n{rows * round(1e8 / len(rows))}")
        times = [[cpu_seconds(read, path) for read in (read_table, pd.read_csv)] for _ in range(3)]
        ours, theirs = np.min(times, axis=0)
        verdict(f"{name}: {ours:.2f} s over {theirs:.2f} s of CPU time", ours / theirs, most=1.5)
