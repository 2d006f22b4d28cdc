"""The analyses of `tilerules check`."""
