"""What the report draws of one motor: its runs beside its twins, and the curves of its physics."""
