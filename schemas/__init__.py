"""JSON Schemas of the files that tilerules reads and writes."""
