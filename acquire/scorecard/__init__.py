"""All that is concluded about each motor, and the folder that keeps it."""
