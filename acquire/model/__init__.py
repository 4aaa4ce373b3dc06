"""The moteus controller and the mechanics behind it, shared by the simulator and the twin."""
