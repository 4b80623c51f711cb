"""Fitted numbers as they are stored: one safetensors file, never a pickle."""

import json
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file


@dataclass(frozen=True)
class Tensors:
    """A dataclass whose arrays are saved as tensors, and its other fields as JSON beside them."""

    def save(self, path: Path) -> None:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        arrays = {name: np.ascontiguousarray(v) for name, v in values.items() if isinstance(v, np.ndarray)}
        save_file(arrays, path, {name: json.dumps(v) for name, v in values.items() if name not in arrays})

    @classmethod
    def load(cls, path: Path) -> Self:
        with safe_open(path, "numpy") as file:
            values = {name: json.loads(text) for name, text in (file.metadata() or {}).items()}
            values |= {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        return cls(**{name: tuple(v) if isinstance(v, list) else v for name, v in values.items()})
