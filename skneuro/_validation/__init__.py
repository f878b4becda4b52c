"""The one gate for users' arrays, arguments and tables."""

from skneuro._validation._arguments import (
    MAX_PERMUTATIONS,
    MAX_SEEDS,
    check_below_nyquist,
    check_choice,
    check_count,
    check_number,
    check_positive,
)
from skneuro._validation._cells import (
    clean_text,
    is_missing,
    name_key,
    parse_number,
    parse_whole_number,
)
from skneuro._validation._channels import data_channels, pick_channels
from skneuro._validation._distinct import find_distinct, rows_by_place
from skneuro._validation._epochs import (
    Trials,
    check_same_times,
    check_trials,
    check_unmasked,
    count_events,
    is_epochs,
)
from skneuro._validation._memory import check_memory, check_sound_length
from skneuro._validation._neighbours import (
    channel_neighbours,
    channel_positions,
    channels_within,
    is_named_adjacency,
    pick_adjacency,
)
from skneuro._validation._sounds import check_sfreq, check_sound, check_sounds, stack_if_even
from skneuro._validation._tables import Row, read_lines, read_table, split_cells

__all__ = [
    "MAX_PERMUTATIONS",
    "MAX_SEEDS",
    "Row",
    "Trials",
    "channel_neighbours",
    "channel_positions",
    "channels_within",
    "check_below_nyquist",
    "check_choice",
    "check_count",
    "check_memory",
    "check_number",
    "check_positive",
    "check_same_times",
    "check_sfreq",
    "check_sound",
    "check_sound_length",
    "check_sounds",
    "check_trials",
    "check_unmasked",
    "clean_text",
    "count_events",
    "data_channels",
    "find_distinct",
    "is_epochs",
    "is_missing",
    "is_named_adjacency",
    "name_key",
    "parse_number",
    "parse_whole_number",
    "pick_adjacency",
    "pick_channels",
    "read_lines",
    "read_table",
    "rows_by_place",
    "split_cells",
    "stack_if_even",
]
