"""The saved twin: its schema, its migration, and twins drawn from it."""
