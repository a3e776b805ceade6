"""Audits of a corpus: its labels, its copies, and its overlap with training data."""
