"""A simulated fdcanusb with moteus boards behind it, and the failures that can be rehearsed on them."""
