"""A trace as users hold it: the simulator's counts, as a table and as pictures."""
