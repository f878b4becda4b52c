from ._am_cascade._jobs import Network
from ._am_cascade._result import CascadeStudy
from ._am_cascade._study import Scale, am_cascade
from ._commands._compare import compare_from_files
from ._commands._decode import decode_from_files
from ._commands._demo import demo
from ._commands._fit_responses import fit_responses_from_files
from ._commands._responses import fit_erp_from_files, oddball_from_files
from ._commands._sounds import am_cascade_from_files, probe_from_file, train_from_files
from ._oddball._responses import ResponseStudy, fit_responses
from ._oddball._study import OddballStudy, oddball
from ._report._page import Results

__all__ = [
    "CascadeStudy",
    "Network",
    "OddballStudy",
    "ResponseStudy",
    "Results",
    "Scale",
    "am_cascade",
    "am_cascade_from_files",
    "compare_from_files",
    "decode_from_files",
    "demo",
    "fit_erp_from_files",
    "fit_responses",
    "fit_responses_from_files",
    "oddball",
    "oddball_from_files",
    "probe_from_file",
    "train_from_files",
]
