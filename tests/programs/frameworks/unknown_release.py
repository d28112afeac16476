"""Loads a library, and allocates twice."""

import ctypes
import sys

from driver import make

ctypes.CDLL(sys.argv[1])
for _ in range(2):
    make("cuMemAlloc_v2", 4096)
    ctypes.CDLL("libresolv.so.2")
