"""What is known of a motor: its logs, whoever made them, and what each may be used for."""
