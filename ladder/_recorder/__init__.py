"""The run behind `make ladder`: everything measured, into one record."""
