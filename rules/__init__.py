"""The rule packs that ship with tilerules."""
