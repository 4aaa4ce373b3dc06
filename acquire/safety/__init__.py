"""Every rule that a motion must keep to. No I/O and no clock: docs/safety.md gives the order to read it in."""
