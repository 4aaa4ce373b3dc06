"""From another program's file to imported logs on the disk."""
