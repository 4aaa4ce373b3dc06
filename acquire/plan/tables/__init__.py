"""Reading a user's own table, and turning it into a plan."""
