"""What out-of-sample errors teach about the models: the blend, its calibration and the copula."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from foresail.forecaster.blend import Blend
from foresail.forecaster.calibration import Calibration
from foresail.forecaster.copula import Copula
from foresail.messages import Message

_PARTS = {"blend": Blend, "calibration": Calibration, "copula": Copula}


@dataclass(frozen=True)
class Ensemble:
    """How the members' predictions become `selected`. Evaluation fits it, and a forecaster applies it."""

    blend: Blend
    calibration: Calibration
    copula: Copula
    reference: str
    """The baseline that validated best, against which skill is measured."""
    notes: tuple[Message, ...] = ()
    """Sentences on models that failed, and on what could not be tested."""

    def for_series(self, positions: np.ndarray) -> Self:
        """In another order of series, where -1 stands for a new one."""
        return replace(self, **{name: getattr(self, name).for_series(positions) for name in _PARTS})

    def save(self, folder: Path) -> None:
        for name in _PARTS:
            getattr(self, name).save(folder / f"{name}.safetensors")
        words = {"reference": self.reference, "notes": [note.dump() for note in self.notes]}
        (folder / "ensemble.json").write_text(json.dumps(words))

    @classmethod
    def load(cls, folder: Path) -> Self:
        words = json.loads((folder / "ensemble.json").read_bytes())
        parts = {name: kind.load(folder / f"{name}.safetensors") for name, kind in _PARTS.items()}  # type: ignore[attr-defined]
        return cls(**parts, reference=words["reference"], notes=tuple(map(Message.load, words["notes"])))
