"""What turns commands into torque: the moteus position loop, and its parts."""
