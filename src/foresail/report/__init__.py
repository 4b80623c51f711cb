"""What people read: the page, its figures and the summary on the terminal."""
