"""The Eve optimiser."""

from collections.abc import Callable
from typing import Any

import torch
from torch.optim.optimizer import ParamsT

from skneuro._validation import check_number, check_positive


class Eve(torch.optim.Adam):
    """Adam, with its step divided by a running measure of how much the loss fluctuates.

    This is the first version of Koushik and Hayashi (arXiv:1611.01505). A tracked loss ``F`` moves
    toward each loss ``f`` by a factor clipped to ``[1 + k, 1 + K]`` if ``f > F``, and otherwise to
    the inverse of that range. With ``r`` the relative change of ``F``, the divisor follows
    ``d <- beta3 * d + (1 - beta3) * r`` from 1.

    `step` needs a closure that returns the loss, which skorch supplies.

    Parameters
    ----------
    params : iterable of tensors or of parameter groups
        What to optimise.
    lr : float, default=1e-3
        The learning rate.
    betas : (float, float), default=(0.9, 0.999)
        Adam's decay rates for the gradient and its square.
    eps : float, default=1e-8
        Keeps Adam's divisor above 0.
    weight_decay : float, default=0.0
        As in `torch.optim.Adam`.
    beta3 : float, default=0.999
        The decay rate of the divisor ``d``.
    thresholds : (float, float), default=(0.1, 10.0)
        ``k`` and ``K``.

    References
    ----------
    - Koushik and Hayashi. arXiv:1611.01505.

    Examples
    --------
    >>> from skneuro.models import DilatedConvClassifier
    >>> DilatedConvClassifier(optimizer=Eve, lr=1e-4).resolve_recipe().optimizer is Eve
    True
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        beta3: float = 0.999,
        thresholds: tuple[float, float] = (0.1, 10.0),
    ) -> None:
        super().__init__(params, lr=lr, betas=betas, eps=eps, weight_decay=weight_decay)
        low = check_positive("thresholds[0]", thresholds[0])
        # In the groups, these travel with state_dict and with pickles.
        feedback = {
            "beta3": check_number("beta3", beta3, 0, 1),
            "thresholds": (low, check_number("thresholds[1]", thresholds[1], low)),
            "d": 1.0,
            "tracked_loss": None,
        }
        self.defaults.update(feedback)
        for group in self.param_groups:
            group.update({**feedback, **group})

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Evaluate `closure`, take one step, and return the loss."""
        if closure is None:
            raise ValueError("Eve needs the loss: call step(closure), with a closure returning it.")
        with torch.enable_grad():
            loss = closure()
        value = check_number("Eve's loss", torch.as_tensor(loss).item(), 0)
        rates = [group["lr"] for group in self.param_groups]
        try:
            for group in self.param_groups:
                _track(group, value)
                group["lr"] = group["lr"] / group["d"]
            super().step()
        finally:
            for group, rate in zip(self.param_groups, rates, strict=True):
                group["lr"] = rate
        return loss


def _track(group: dict[str, Any], loss: float) -> None:
    tracked = group["tracked_loss"]
    if not tracked:  # the first step, or a loss of exactly 0, which gives no ratio
        group["tracked_loss"] = loss
        return
    low, high = (1 + threshold for threshold in group["thresholds"])
    # The preprint prints this condition reversed.
    if loss <= tracked:
        low, high = 1 / high, 1 / low
    factor = min(max(loss / tracked, low), high)
    group["tracked_loss"] = tracked * factor
    change = abs(factor - 1) / min(factor, 1)
    group["d"] = group["beta3"] * group["d"] + (1 - group["beta3"]) * change
