"""The intermediate representation (IR) of a pack, which all analyses and back ends read."""
