"""What the `device` argument means."""

from typing import Any

import torch


def resolve_device(device: Any) -> torch.device:
    """Turn "auto" into CUDA if there is one, else the CPU; refuse a device that is not there."""
    if device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        resolved = torch.device(device)
    except (RuntimeError, TypeError) as error:
        raise ValueError(
            f"device must be 'auto', 'cpu', 'cuda' or another torch device; got {device!r}."
        ) from error
    if resolved.type == "cuda" and (resolved.index or 0) >= torch.cuda.device_count():
        raise ValueError(
            f"device={device!r}, but torch finds {torch.cuda.device_count()} CUDA devices here. "
            "Use device='auto' or 'cpu'."
        )
    return resolved
