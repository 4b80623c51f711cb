"""From a user's files to one validated long table."""
