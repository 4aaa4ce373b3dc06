"""How well a twin predicts: its scores, the floor, the gate and drift."""
