"""From a twin to the user's own robot."""
