"""Profiling: a kernel's machine code, and what NVIDIA's tools say of it."""
