"""Is a candidate no worse than the model in use, within a margin?"""
