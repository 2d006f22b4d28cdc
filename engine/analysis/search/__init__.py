"""A seeded search for calls that satisfy a goal. Budgets count trials, so the results are reproducible."""
