"""Copies of a store: exporting, anonymizing and merging them, and finding their audio."""
