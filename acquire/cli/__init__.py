"""The commands and their screens: the only code that prints or exits."""
