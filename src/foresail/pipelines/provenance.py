"""What partial runs need, since their stored inputs may have been made from other settings or an older run."""

import hashlib
import json
import uuid
from pathlib import Path

from kedro.io import DataCatalog, MemoryDataset
from kedro.pipeline import Node, Pipeline

from foresail.errors import ForesailError
from foresail.files import replacing
from foresail.study import BaseStudy

# The settings on which each node's result depends, in any kind of study that has them.
_READS = {
    "ingest": {"data", "horizon", "lead", "hierarchy", "season", "columns", "splits"},
    "validate": {"data"},
    "split": {
        "horizon",
        "season",
        "metric",
        "quantiles",
        "above",
        "features",
        "backtest",
        "validation",
        "capital",
    },
    "tune": {"models", "search", "seed", "agent", "costs", "capital", "learners", "modes"},
    "train": {"seed", "seeds", "threshold"},
    "fit": {"seed"},
}


class Provenance:
    """Remembers, for each stored dataset of the pipeline `whole`, the settings and inputs that it was made from."""

    def __init__(self, root: Path, study: BaseStudy, whole: Pipeline, catalog: DataCatalog) -> None:
        self.study, self.whole, self.catalog = study, whole, catalog
        self.path = root / "data" / "02_intermediate" / study.name / "provenance.json"
        self.made: dict[str, dict[str, str]] = (
            json.loads(self.path.read_bytes()) if self.path.exists() else {}
        )
        self.in_memory = {
            name: node
            for node in whole.nodes
            for name in node.outputs
            if isinstance(catalog.get(name), MemoryDataset)
        }

    def note(self, node: Node, dataset: str) -> None:
        if dataset not in self.in_memory:
            self.made[dataset] = {"recipe": self._recipe(node), "version": uuid.uuid4().hex}
            with replacing(self.path) as draft:
                draft.write_text(json.dumps(self.made))

    def prepare(self, running: Pipeline) -> None:
        """Refuse to run if a stored dataset upstream of `running` is out of date, and remake those in memory."""
        earlier = running.inputs() & self.whole.all_outputs()
        for node in self.whole.to_outputs(*earlier).nodes if earlier else []:
            for dataset in node.outputs:
                if dataset in self.made and self.made[dataset]["recipe"] != self._recipe(node):
                    raise ForesailError(
                        f"The stored {dataset} was made from other settings or data. "
                        f"Run with --from-nodes {node.name}, or run the whole pipeline."
                    )
        for name in earlier & self.in_memory.keys():
            self._load(name)

    def outdated(self) -> set[str]:
        """The datasets that are missing or out of date, and all that is made from them."""
        found = {f"{self.study.name}.forecasts"}  # the champion may have been changed outside any run
        for node in self.whole.nodes:
            if found.intersection(node.inputs) or not all(self._fresh(node, name) for name in node.outputs):
                found.update(node.outputs)
        return found

    def _fresh(self, node: Node, name: str) -> bool:
        return name in self.in_memory or (
            self.made.get(name, {}).get("recipe") == self._recipe(node) and self.catalog.exists(name)
        )

    def _load(self, name: str) -> object:
        if (node := self.in_memory.get(name)) and not self.catalog.exists(name):
            self.catalog.save(name, node.run({each: self._load(each) for each in node.inputs})[name])
        return self.catalog.load(name)

    def _recipe(self, node: Node) -> str:
        settings = self.study.model_dump_json(include=_READS.get(node.name.rpartition(".")[2], set()))
        versions = [
            self._recipe(self.in_memory[name])
            if name in self.in_memory
            else self.made.get(name, {}).get("version")
            for name in node.inputs
        ]
        return hashlib.sha256(f"{settings}{versions}".encode()).hexdigest()[:12]
