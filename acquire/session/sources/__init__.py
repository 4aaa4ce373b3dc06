"""Where setpoints come from. No source is trusted: each of its setpoints must pass the gate."""
