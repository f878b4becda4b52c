"""Read the `confounds` argument into numbers, one row per trial."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from skneuro._types import Confounds, Indices
from skneuro._validation import Trials
from skneuro.decoding._trials._labels import check_column


@dataclass(frozen=True)
class ConfoundTable:
    """Named columns of confounds, as the user gave them.

    Attributes
    ----------
    columns : dict of str to array of shape (n_trials,)
    categorical : frozenset of str
        The columns of pandas's categorical type, whose numbers are no quantities.
    """

    columns: dict[str, NDArray[Any]]
    categorical: frozenset[str] = frozenset()

    @classmethod
    def read(cls, trials: Trials, confounds: Confounds) -> Self:
        """Read an array, a DataFrame, or the names of metadata columns. None gives no column."""
        if confounds is None:
            return cls({})
        given: dict[str, Any]
        if names_columns(confounds, len(trials.data)):
            names: Any = [confounds] if isinstance(confounds, str) else confounds
            for name in names:
                trials.align(name, "confounds")  # names the columns that there are, if it is none
            given = {name: trials.metadata[name] for name in names}
        elif isinstance(confounds, pd.Series | pd.DataFrame | pd.Categorical | dict):
            table = pd.DataFrame(confounds)
            if table.columns.has_duplicates:
                raise ValueError(f"confounds has columns of the same name: {list(table.columns)}.")
            given = {str(name): column for name, column in table.items()}
        else:
            is_nested = isinstance(confounds, list | tuple)  # NumPy would turn numbers into text
            values = trials.align(
                np.array(confounds, object) if is_nested else confounds, "confounds"
            )
            if values.ndim > 2:
                raise ValueError(
                    f"confounds must have shape (n_trials,) or (n_trials, n_confounds); got "
                    f"{values.shape}."
                )
            given = {str(at): column for at, column in enumerate(np.atleast_2d(values.T))}
        return cls(
            {name: trials.align(column, "confounds") for name, column in given.items()},
            frozenset(name for name, column in given.items() if column.dtype.name == "category"),
        )

    def take(self, rows: Indices) -> Self:
        """Keep some trials. The others may lack their values."""
        return replace(self, columns={name: column[rows] for name, column in self.columns.items()})

    def checked(self) -> dict[str, NDArray[Any]]:
        """Return the columns, each of one type and with no value missing."""
        return {
            name: check_column(column, f"Column {name!r} of confounds")
            for name, column in self.columns.items()
        }


@dataclass(frozen=True)
class ConfoundCoding:
    """Turns confounds into regressors, in the same way for training and for new trials.

    Attributes
    ----------
    levels : dict of str to array or None
        Each column's categories, which get an indicator each; None for a quantity.
    """

    levels: dict[str, NDArray[Any] | None]

    @classmethod
    def of(cls, table: ConfoundTable) -> Self:
        """Learn the coding from the training trials. Text counts as categories."""
        levels, n_regressors = {}, 0
        for name, column in table.checked().items():
            is_category = name in table.categorical or column.dtype.kind in "OUS"
            levels[name] = found = pd.unique(column) if is_category else None
            n_regressors += 1 if found is None else len(found) - 1
            if 2 * n_regressors > len(column):
                cause = (
                    ""
                    if found is None
                    else f" {name!r} has {len(found)} categories: is it numbers stored as text?"
                )
                raise ValueError(
                    f"The confounds make more regressors than half of the {len(column)} trials, "
                    f"which would leave little to decode.{cause}"
                )
        return cls(levels)

    def attach(self, trials: Trials, table: ConfoundTable, name: str = "X") -> Trials:
        """Return the trials with their regressors. A new category gets no correction."""
        columns = table.checked()
        if len(columns) != len(self.levels):
            raise ValueError(
                f"{name} comes with {len(columns)} confound(s), but the training trials had "
                f"{len(self.levels)}. Pass the same confounds for both."
            )
        if not columns:
            return trials
        if columns.keys() == self.levels.keys():  # else they match by position
            columns = {key: columns[key] for key in self.levels}
        regressors = [
            column if levels is None else column[:, None] == levels
            for column, levels in zip(columns.values(), self.levels.values(), strict=True)
        ]
        return replace(trials, confounds=np.column_stack([r.astype(float) for r in regressors]))


def names_columns(confounds: Confounds, n_trials: int | None = None) -> bool:
    """Tell the names of metadata columns from one category per trial."""
    if isinstance(confounds, list | tuple) and len(confounds) != n_trials:
        return all(isinstance(name, str) for name in confounds)
    return isinstance(confounds, str)


def with_confounds(trials: Trials, table: ConfoundTable) -> Trials:
    """Attach confounds to trials that serve for both training and test."""
    return ConfoundCoding.of(table).attach(trials, table)


def with_confounds_of_two_sets(
    trials: Trials, tested: Trials, confounds: Confounds
) -> tuple[Trials, Trials]:
    """Attach the same metadata columns to both sets, or each its own of a pair of arrays."""
    if confounds is None or names_columns(confounds, len(trials.data)):
        confounds = (confounds, confounds)
    if not (isinstance(confounds, tuple) and len(confounds) == 2):
        raise ValueError(
            "With test, confounds must name metadata columns of both sets, or be a tuple "
            "(confounds of X, confounds of test)."
        )
    table, test_table = map(ConfoundTable.read, (trials, tested), confounds)
    coding = ConfoundCoding.of(table)
    return coding.attach(trials, table), coding.attach(tested, test_table, "test")
