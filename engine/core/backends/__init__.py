"""Code generators that run or export the IR."""
