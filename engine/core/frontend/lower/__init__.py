"""Check the names and types of a pack, and lower its syntax records to the IR."""
