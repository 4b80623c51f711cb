"""What is fitted, saved and served: scalers, members, weights and intervals."""
