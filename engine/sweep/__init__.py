"""Batch evaluation of sweep grids, knob columns and workloads."""
