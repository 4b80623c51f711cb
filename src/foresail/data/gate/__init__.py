"""The checks that stop bad data before it becomes a forecast."""
