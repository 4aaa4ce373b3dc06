"""An actuator: a controller and a list of terms. The same source steps the simulator and the twin."""
