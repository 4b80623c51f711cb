"""A guard for partial runs, whose stored inputs may have been made from other settings or an older run."""

import hashlib
import json
import uuid
from pathlib import Path

from kedro.pipeline import Pipeline
from kedro.pipeline.node import Node

from foresail.errors import ForesailError
from foresail.files import replacing
from foresail.study import BaseStudy

# The settings on which each node's result depends, in any kind of study that has them.
_READS = {
    "ingest": {"data", "horizon", "season", "columns", "splits"},
    "validate": {"data"},
    "split": {"horizon", "season", "metric", "features", "backtest", "validation", "capital"},
    "tune": {"models", "search", "seed", "agent", "costs", "capital", "learners", "modes"},
    "train": {"seed", "seeds", "threshold"},
    "fit": {"seed"},
}


class Provenance:
    """Remembers, for each stored dataset, the settings and inputs that it was made from."""

    def __init__(self, root: Path, study: BaseStudy) -> None:
        self.study = study
        self.path = root / "data" / "02_intermediate" / study.name / "provenance.json"
        self.made: dict[str, dict[str, str]] = (
            json.loads(self.path.read_bytes()) if self.path.exists() else {}
        )

    def note(self, node: Node, dataset: str) -> None:
        self.made[dataset] = {"recipe": self._recipe(node), "version": uuid.uuid4().hex}
        with replacing(self.path) as draft:
            draft.write_text(json.dumps(self.made))

    def require_fresh(self, whole: Pipeline, running: Pipeline) -> None:
        """Refuse to run if any stored dataset upstream of `running` is out of date."""
        stored = running.inputs() & whole.all_outputs()
        for node in whole.to_outputs(*stored).nodes if stored else []:
            for dataset in node.outputs:
                if dataset in self.made and self.made[dataset]["recipe"] != self._recipe(node):
                    raise ForesailError(
                        f"The stored {dataset} was made from other settings or data. "
                        f"Run with --from-nodes {node.name}, or run the whole pipeline."
                    )

    def _recipe(self, node: Node) -> str:
        reads = _READS.get(node.name.rpartition(".")[2], set())
        versions = [self.made.get(name, {}).get("version") for name in node.inputs]
        return hashlib.sha256(f"{self.study.model_dump_json(include=reads)}{versions}".encode()).hexdigest()[
            :12
        ]
