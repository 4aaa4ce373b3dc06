"""Whether a motor will survive a gait."""
