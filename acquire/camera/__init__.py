"""RealSense colour capture, in a process of its own."""
