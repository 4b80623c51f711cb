"""Turning files as people save them into dated numbers."""
