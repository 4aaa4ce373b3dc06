"""What preflight asks of a board, a link, a supply, a plan and an origin. Each check gives findings."""
