"""Fit params and tables to measured timings."""
