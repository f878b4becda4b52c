"""Record from any torch module whose layers run at the sound's rate."""

import copy
import difflib
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from skneuro._validation import Sound, check_positive
from skneuro.models._device import resolve_device
from skneuro.models._dilated_stream import Block
from skneuro.probes._subject import Listener, Subject

_MODULE_WARMUP = 0.25  # s; a foreign module does not say how long it remembers


class ModuleSubject(Subject):
    """A module from (1, 1, n_times) to layers of shape (1, n_units, n_times), run in one pass."""

    has_elu_rates = False

    def __init__(self, module: Any, layers: Any, sfreq: Any, rms: Any, device: Any) -> None:
        if sfreq is None or layers is None:
            raise ValueError(
                "A torch module needs sfreq (in Hz) and layers (names from named_modules())."
            )
        self.sfreq, self.device = check_positive("sfreq", sfreq), device
        self.rms = float("nan") if rms is None else check_positive("rms", rms)
        # Hooks and eval() go on a copy, so the user's module stays as it was found.
        self.module = copy.deepcopy(module).eval().cpu()
        self.names: Sequence[str] = (
            [layers] if isinstance(layers, str) else [str(n) for n in layers]
        )
        known = [name for name, _ in self.module.named_modules()]
        for name in self.names or ["(none given)"]:
            if name not in known:
                near = difflib.get_close_matches(name, known, n=5, cutoff=0.3) or known[:10]
                raise ValueError(f"The module has no layer {name!r}. Near names: {near}.")
        self.n_units = {}
        self.lost: dict[int, int] = {}
        self._survey(round(self.sfreq))
        self._survey(round(self.sfreq) + 101)
        self.n_unheard = max(self.lost.values())
        self.warmup = max(self.n_unheard, round(_MODULE_WARMUP * self.sfreq))

    def _survey(self, n_times: int) -> None:
        """Note each layer's width, and how many samples it needs before its first output."""

        def note(layer: int, output: Tensor) -> None:
            lost = n_times - output.shape[-1]
            if self.lost.setdefault(layer, lost) != lost or lost < 0:
                raise ValueError(
                    f"Layer {self.names[layer - 1]!r} gives shape {tuple(output.shape)} for "
                    f"{n_times} samples. Only layers of shape (batch, units, times) that run at "
                    "the sound's own rate can be recorded."
                )
            self.n_units[layer] = output[0, ..., 0].numel()

        self._forward(np.zeros(n_times, dtype=np.float32), note)
        self.n_units = dict(sorted(self.n_units.items()))

    def play(
        self, pieces: Iterable[Sound], listen: Listener, *, after_silence: bool, as_rates: bool
    ) -> None:
        n_silent = self.n_unheard if after_silence else 0
        sound = np.concatenate([np.zeros(n_silent, dtype=np.float32), *pieces])

        def pass_on(layer: int, output: Tensor) -> None:
            if not output.isfinite().all():
                raise ValueError(f"Layer {self.names[layer - 1]!r} gives NaN or infinite values.")
            start = self.lost[layer] - n_silent
            values = output.reshape(-1, output.shape[-1]).T[max(0, -start) :]
            if as_rates:
                source = self.module.get_submodule(self.names[layer - 1])
                values = (
                    values + source.alpha if isinstance(source, torch.nn.ELU) else values.relu()
                )
            listen(Block(layer, max(0, start), values))

        self._forward(sound, pass_on)

    def _forward(self, sound: Sound, on_output: Callable[[int, Tensor], None]) -> None:
        calls = dict.fromkeys(self.names, 0)

        def hook(layer: int, module: Any, inputs: Any, output: Any) -> None:
            name = self.names[layer - 1]
            calls[name] += 1
            if not isinstance(output, Tensor) or output.ndim < 2:
                raise ValueError(f"Layer {name!r} must give one tensor, (batch, units, times).")
            # Reduced at once, before an in-place operation downstream can overwrite it.
            on_output(layer, output)

        device = resolve_device(self.device)
        module = copy.deepcopy(self.module).to(device)  # a copy per pass: threads share no hooks
        dtype = next(module.parameters(), torch.empty(0)).dtype
        for layer, name in enumerate(self.names, start=1):
            module.get_submodule(name).register_forward_hook(partial(hook, layer))
        with torch.no_grad():
            module(torch.tensor(sound, dtype=dtype, device=device)[None, None])
        for name, n_calls in calls.items():
            if n_calls != 1:
                raise ValueError(
                    f"Layer {name!r} runs {n_calls} times in a pass; it must run once."
                )
