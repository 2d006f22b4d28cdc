"""Runs the IR as generated Python. Tables are matched inline or by durable-rules."""
