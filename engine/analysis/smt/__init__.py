"""Symbolic execution of a pack, and proofs about it with the z3 SMT solver."""
