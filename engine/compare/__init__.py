"""Compare two versions of the rules: find the edits, prove equivalence, and list the changed calls."""
