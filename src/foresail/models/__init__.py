"""Models behind one small interface. `catalogue` names them."""
