"""What changed between two stored runs. It reads their results, and no vectors or audio."""
