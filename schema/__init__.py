"""The file: its tables and views, opening it, and keeping it whole."""
