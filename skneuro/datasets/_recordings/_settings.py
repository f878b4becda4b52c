"""The options of `load_epochs` and `load_bids`, checked before any file is read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from skneuro._validation import check_number, check_positive

Reject = Literal["auto", False] | Mapping[str, float] | None
Names = str | Sequence[str] | None


@dataclass(frozen=True)
class Settings:
    """How to turn recordings into trials. `load_epochs` describes each field."""

    tmin: float | None = None
    tmax: float | None = None
    l_freq: float | None = None
    h_freq: float | None = None
    sfreq: float | None = None
    reject: Reject = "auto"
    exclude: Names = None
    reference: Names = None

    def __post_init__(self) -> None:
        for name in ("tmin", "tmax"):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name))
        for name in ("l_freq", "h_freq"):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), low=0)
        if self.sfreq is not None:
            check_positive("sfreq", self.sfreq)
        if isinstance(self.reject, Mapping):
            for kind, limit in self.reject.items():
                check_positive(f"reject[{kind!r}]", limit)
        elif not (self.reject is None or self.reject is False or self.reject == "auto"):
            raise ValueError(
                "reject must be 'auto', None, or a peak-to-peak limit for each channel type, such "
                f"as {{'eeg': 100e-6}}; got {self.reject!r}."
            )

    @property
    def excluded(self) -> list[str]:
        """The names and types of the channels to leave out."""
        return as_list(self.exclude)

    @property
    def reference_channels(self) -> list[str]:
        """The channels whose mean is the new reference. The average reference names none."""
        names = as_list(self.reference)
        return [] if names == ["average"] else names


def as_list(names: Names) -> list[str]:
    """Accept one name in place of a list of names."""
    if names is None:
        return []
    return [names] if isinstance(names, str) else list(names)
