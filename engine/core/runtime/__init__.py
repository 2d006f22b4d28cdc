"""Evaluation of cases. Start reading at `rules.Rules`."""
