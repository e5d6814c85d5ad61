"""Trains in a process of its own, which imports one library, and prints its peak memory (Linux)."""

import importlib
import re
import sys
from pathlib import Path

from shapes import LARGE


def megabytes(field: str) -> int:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) // 1024


if __name__ == "__main__":
    library, data = importlib.import_module(sys.argv[1]), LARGE[int(sys.argv[2])].make()
    params = {"tree_method": "exact", "nthread": 2, **data.params}
    library.train(params, library.DMatrix(data.X[:3000], data.y[:3000]), 1)  # Loads its code.
    before = megabytes("VmRSS")
    Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak so far.
    library.train(params, library.DMatrix(data.X, data.y), data.rounds)
    peak = megabytes("VmHWM")
    print(f"{peak:5} MB (+{peak - before})")
