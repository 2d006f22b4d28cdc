"""Human-readable reports of results, and their renderers."""
