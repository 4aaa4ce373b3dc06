"""The terms that the board's current, power, voltage and thermistor give, with no model of the load."""
