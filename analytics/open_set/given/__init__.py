"""A published protocol as it is given: its gallery, its probes, and results on them."""
