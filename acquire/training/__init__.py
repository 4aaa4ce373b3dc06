"""The whole twin in the simulators that policies are trained in. Each module needs only its own simulator."""
