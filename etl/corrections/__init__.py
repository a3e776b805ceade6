"""Corrections, which lie over the source of a corpus and never change it."""
