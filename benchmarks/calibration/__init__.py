"""How often each statement of a report holds on simulated data whose truth is known."""
