"""One step of each recurrent cell, with its derivative.

Arrays are [units, N], so that each gate is one block of memory. They are NumPy's on a CPU and torch's on a GPU.
"""

from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any, NamedTuple

Array = Any
Back = Callable[[Array, Array], tuple[Array, Array, Array]]
"""From the gradients of the new hidden state and memory to those of a step's three arguments."""


class Activation(NamedTuple):
    value: Callable[[ModuleType, Array], Array]
    slope: Callable[[Array], Array]
    """In terms of the value."""


def _sigmoid(xp: ModuleType, values: Array) -> Array:
    values = xp.tanh(0.5 * values)
    values *= 0.5
    values += 0.5
    return values


ACTIVATIONS = {
    "tanh": Activation(lambda xp, x: xp.tanh(x), lambda y: 1 - y * y),
    "relu": Activation(lambda xp, x: x.clip(0), lambda y: y > 0),
    "sigmoid": Activation(_sigmoid, lambda y: y - y * y),
    # Rises between -1 and 1, three times as steeply as torch's own.
    "hard_sigmoid": Activation(
        lambda xp, x: (0.5 * x + 0.5).clip(0, 1), lambda y: (0 * y + 0.5) * (y > 0) * (y < 1)
    ),
}
_GATE = ACTIVATIONS["sigmoid"]


@dataclass(frozen=True)
class Cells:
    """A step takes its weighted `sums`, [blocks, units, N], and the hidden state and memory before it."""

    xp: ModuleType
    activation: Activation
    input_gate: Activation

    def elman(self, sums: Array, hidden: Array, memory: Array) -> tuple[Array, Array, Back]:
        new = self.activation.value(self.xp, sums[0])
        return new, memory, lambda d_new, d_memory: (d_new * self.activation.slope(new), 0, d_memory)

    def gru(self, sums: Array, hidden: Array, memory: Array) -> tuple[Array, Array, Back]:
        """The candidate has two blocks, the input's and the state's, because the reset gate scales only the second."""
        reset, retain = _sigmoid(self.xp, sums[:2])
        recalled = reset * sums[3]
        candidate = self.activation.value(self.xp, sums[2] + recalled)
        kept = retain * (hidden - candidate)

        def back(d_new: Array, d_memory: Array) -> tuple[Array, Array, Array]:
            d_hidden = d_new * retain
            d_replaced = d_new - d_hidden
            d_candidate = d_replaced * self.activation.slope(candidate)
            d_recalled = d_candidate * reset
            d_sums = (d_candidate - d_recalled) * recalled, d_replaced * kept, d_candidate, d_recalled
            return self.xp.concatenate(d_sums), d_hidden, d_memory

        return candidate + kept, memory, back

    def lstm(self, sums: Array, hidden: Array, memory: Array) -> tuple[Array, Array, Back]:
        xp, activation = self.xp, self.activation
        admit, candidate = self.input_gate.value(xp, sums[0]), activation.value(xp, sums[2])
        retain, emit = _sigmoid(xp, sums[1::2])
        new_memory = retain * memory + admit * candidate
        shown = activation.value(xp, new_memory)

        def back(d_new: Array, d_memory: Array) -> tuple[Array, Array, Array]:
            d_memory = d_memory + d_new * emit * activation.slope(shown)
            d_sums = (
                d_memory * candidate * self.input_gate.slope(admit),
                d_memory * memory * _GATE.slope(retain),
                d_memory * admit * activation.slope(candidate),
                d_new * shown * _GATE.slope(emit),
            )
            return xp.concatenate(d_sums), 0, d_memory * retain

        return emit * shown, new_memory, back
