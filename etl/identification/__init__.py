"""Given 1:N protocols: a gallery, its probes, and other systems' results on them."""
