"""From training logs to a twin, and to an interval for each of its terms."""
