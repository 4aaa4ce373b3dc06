"""The operations, wired together. Only here is it known whether a bus is real or simulated."""
