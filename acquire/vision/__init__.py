"""Tags in pictures."""
