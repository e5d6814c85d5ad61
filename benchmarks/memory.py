"""Trains in a process of its own, which imports one library, and prints its peak memory (Linux)."""

import importlib
import re
import sys
from pathlib import Path

from shapes import LARGE

if __name__ == "__main__":
    library, data = importlib.import_module(sys.argv[1]), LARGE[int(sys.argv[2])].make()
    params = {"tree_method": "exact", "nthread": 2, **data.params}
    library.train(params, library.DMatrix(data.X, data.y), data.rounds)
    print(int(re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]) // 1024)
