"""What a log of torques gives by regression, where it has no command to replay."""
