"""Where paper orders go. Every broker passes one contract test, and none can move real money."""
