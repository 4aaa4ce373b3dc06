"""The only code that moves a motor: lock, preflight, gate, guards, loop, STOP and supervision."""
