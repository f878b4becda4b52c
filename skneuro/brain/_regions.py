"""Put the regions of a user's table in order, from the periphery to the cortex."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from skneuro._validation import name_key
from skneuro.brain._reference import REGIONS

ORDER_COLUMN = "region_order"
# Other names for each station of the pathway, and for its main divisions.
_OTHER_NAMES = {
    "AN": ("ANF", "auditory nerve"),
    "CN": ("VCN", "AVCN", "PVCN", "DCN", "cochlear nucleus"),
    "SOC": ("LSO", "MSO", "MNTB", "superior olive", "superior olivary complex"),
    "NLL": ("LL", "VNLL", "DNLL", "lateral lemniscus"),
    "IC": ("ICC", "CNIC", "inferior colliculus"),
    "MGB": ("MGN", "MGV", "MGBv", "medial geniculate body", "thalamus"),
    "AC": ("A1", "AI", "ACx", "auditory cortex", "primary auditory cortex", "cortex"),
}
_STATIONS = {
    name_key(name): station
    for station, region in enumerate(REGIONS)
    for name in (region, *_OTHER_NAMES[region])
}


def order_regions(
    regions: Sequence[str], given_places: Mapping[str, float], path: Path
) -> tuple[str, ...]:
    """Sort the regions, or refuse if their order would be a guess.

    Parameters
    ----------
    regions : sequence of str
        In the order in which the table first names them.
    given_places : mapping of region to number
        From the table's "region_order" column. Empty if it has none.
    path : Path
        The table, for errors.
    """
    if given_places:
        if unplaced := [region for region in regions if region not in given_places]:
            raise ValueError(f"{path}: {unplaced[0]!r} has no {ORDER_COLUMN}.")
        return _sorted_by_place(given_places, f"have the same {ORDER_COLUMN}.", path)
    remedy = (
        f"Use the names {', '.join(REGIONS)}, or add a column {ORDER_COLUMN!r} that numbers the "
        "regions from the periphery to the cortex."
    )
    stations = {name: _STATIONS[name_key(name)] for name in regions if name_key(name) in _STATIONS}
    is_in_order = list(stations.values()) == sorted(stations.values())
    if is_in_order and not set(regions) & set(REGIONS):
        return tuple(regions)  # a pathway in the user's own terms, such as a bird's
    if unknown := [region for region in regions if region not in stations]:
        raise ValueError(
            f"{path}: the place of the region {unknown[0]!r} along the pathway is not known. "
            f"{remedy}"
        )
    return _sorted_by_place(stations, f"lie at the same station of the pathway. {remedy}", path)


def _sorted_by_place(places: Mapping[str, float], tie_message: str, path: Path) -> tuple[str, ...]:
    ordered = sorted(places, key=places.__getitem__)
    for lower, higher in pairwise(ordered):
        if places[lower] == places[higher]:
            raise ValueError(f"{path}: the regions {lower!r} and {higher!r} {tie_message}")
    return tuple(ordered)
