"""PennyLane backends."""
