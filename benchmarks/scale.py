"""How the time and memory of a whole run grow with ten times the work, on simulated series.

Run with `python benchmarks/scale.py [rows series origins trials]` on a quiet machine.
"""

import sys
import tempfile
from pathlib import Path

from harness import Reading, header, row, run_foresail
from simulated import simulated_panel

CASES = {
    "rows": ("Hours of one series", 30_000, lambda n: (simulated_panel(1, n, "h"), {"horizon": 24})),
    "series": ("Daily series of three years", 500, lambda n: (simulated_panel(n, 1096), {"horizon": 28})),
    "origins": (
        "Origins of a 24-hour horizon",
        10,
        lambda n: (
            simulated_panel(1, 17_544, "h"),
            {"horizon": 24, "backtest": {"start": "2016-01-01", "every": 200 // n}},
        ),
    ),
    "trials": (
        "Trials of XGBoost",
        10,
        lambda n: (simulated_panel(1, 1096), {"models": ["xgboost"], "search": {"trials": n}}),
    ),
}


def run(case: str, size: int) -> tuple[int, Reading]:
    frame, settings = CASES[case][2](size)
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "panel.csv"
        frame.to_csv(path, index=False)
        data = {"path": str(path), "series": "id", "simulated": True}
        reading = run_foresail({"data": data, **settings}, Path(scratch) / "run")[0]
    return (8760 // settings["backtest"]["every"] if case == "origins" else size), reading


def main() -> None:
    header("Ten times the", "From, to", "Seconds", "Growth", "Peak GB, all processes", "Growth")
    for case in sys.argv[1:] or CASES:
        label, size, _ = CASES[case]
        (few, small), (many, large) = run(case, size), run(case, 10 * size)
        row(
            label,
            f"{few:,}, {many:,}",
            f"{small.seconds:.0f}, {large.seconds:.0f}",
            f"{large.seconds / small.seconds:.1f}x",
            f"{small.gigabytes:.1f}, {large.gigabytes:.1f}",
            f"{large.gigabytes / small.gigabytes:.1f}x",
        )


if __name__ == "__main__":
    main()
