"""Compiles the C++ of a pack with the system compiler, and calls it."""
