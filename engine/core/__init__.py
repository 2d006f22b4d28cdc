"""The engine: everything that turns rule files and a call into a plan."""
