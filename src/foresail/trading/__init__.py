"""Agents that learn to buy, sell and hold one stock, their evaluation, and paper trading."""
