"""Timing: how fast a kernel is beside cuBLAS, and which tile sizes are fastest."""
