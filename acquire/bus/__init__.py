"""Links to a CAN bus, finding adapters, and talking to the boards on one."""
