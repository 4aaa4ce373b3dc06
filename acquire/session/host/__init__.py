"""What the loop needs of the operating system: the lock, signals, shared memory and a second process."""
