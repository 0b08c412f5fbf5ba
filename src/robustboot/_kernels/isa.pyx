"""Chooses the vector kernels, once: the fastest that the processor runs, or those in ROBUSTBOOT_ISA."""

import os


cdef list _names():
    cdef list names = []
    while supported(len(names)) != NULL:
        names.append(supported(len(names)).name.decode())
    return names


available = tuple(_names())
chosen = os.environ.get("ROBUSTBOOT_ISA") or available[0]
if chosen not in available:
    raise ImportError(f"ROBUSTBOOT_ISA is {chosen!r}, but this processor runs only {', '.join(available)}")
kernel = supported(available.index(chosen))
