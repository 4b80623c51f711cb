"""What is fitted, saved and served: members, their blend and calibration, and all that is read off a forecast."""
