"""The steps that Kedro's nodes wrap and the Python interface calls."""
