"""From EEG and MEG files to trials.

`_files` and `_bids` open recordings, `_channels`, `_triggers` and `_events` interpret them,
`_cutting` and `_artefacts` make clean trials, and `_runs` and `_group` put those together.
"""

from skneuro.datasets._recordings._loaders import load_bids, load_epochs

__all__ = ["load_bids", "load_epochs"]
