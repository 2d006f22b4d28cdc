"""Heatmaps of a result field over one or two swept knobs."""
