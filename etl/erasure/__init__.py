"""Erasing a person from the store, and keeping them out."""
