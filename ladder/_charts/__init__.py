"""The figures that are drawn from a run record."""
