"""Measurements. `make bench` runs them all, and `make bench ARGS=NAME` one."""
