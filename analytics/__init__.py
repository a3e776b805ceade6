"""Vectors to figures: a folder for each kind of run, and the statistics that they share."""
