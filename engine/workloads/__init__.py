"""Readers for workload files: cases, knob tables, profiles, test lists and workload definitions."""
