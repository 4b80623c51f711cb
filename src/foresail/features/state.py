"""Summaries of a series at the origin. Columns are [N, 1]."""

from itertools import pairwise

import numpy as np

from foresail.features.examples import Columns
from foresail.features.view import View

_TARGET_EDGES = (0, 1, 2, 3, 5, 8, 14, 24, 48, 96, 168, 336)
_INPUT_EDGES = (0, 1, 2, 5)
_PROBES = 32


def recent_changes(window: Columns) -> Columns:
    """The newest changes one by one, and older ones in ever wider groups. The target is the first column."""
    columns: Columns = {}
    for position, (name, changes) in enumerate(window.items()):
        length, newest_first = changes.shape[1], changes[:, ::-1]
        edges = np.unique(np.minimum(_INPUT_EDGES if position else (*_TARGET_EDGES, length), length))
        for start, stop in pairwise(edges):
            columns[f"{name}_{start}_back"] = newest_first[:, start:stop].mean(axis=1, keepdims=True)
    return columns


def levels(view: View) -> Columns:
    """In compressed units: the last cycle against earlier ones, and the newest values against their usual."""
    columns: Columns = {}
    periods, seasonal = view.panel.periods, view.scalers.seasonal
    for period in periods:
        probes = -np.arange(0, period, -(-period // _PROBES))
        now, *earlier = (view.compressed(probes - k * period, seasonal).mean(axis=1) for k in (0, 1, 2, 4, 8))
        for cycles, then in zip((1, 2, 4, 8), earlier, strict=True):
            columns[f"trend_{cycles}x{period}"] = (now - then)[:, None] / np.sqrt(
                cycles * (1 if seasonal else period)
            )
        for back in range(3 if seasonal else 0):
            same_time = view.compressed(
                -back - period * np.arange(8 if period < periods[-1] else 5), usual=True
            )
            gaps = same_time[:, :1] - same_time[:, 1:]
            columns[f"against_mean_{period}_{back}_back"] = gaps.mean(axis=1, keepdims=True)
            if period != view.scalers.anchor_period:
                columns[f"against_{period}_{back}_back"] = gaps[:, :1]
    return columns
