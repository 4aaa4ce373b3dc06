"""What a moteus board and an fdcanusb say: modes, faults, frames and lines. No I/O."""
