"""The mathematics of protocol leave-one-out, on arrays. ``figures`` is the way in."""
