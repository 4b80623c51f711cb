"""From a table to model inputs that hold only what was known at each origin."""
