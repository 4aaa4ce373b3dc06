"""Building twins, replaying runs through them, and scoring them."""
