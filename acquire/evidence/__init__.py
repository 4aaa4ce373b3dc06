"""Evidence on disk: writing it so that nothing is lost, reading it back, and judging it."""
