"""A local web page over a store: from a run's figures to their errors, their audio and a fix."""
