"""Proofs, searches and lint checks over a pack."""
