from ._am_cascade import Scale, am_cascade
from ._am_cascade_result import CascadeStudy
from ._decode_job import decode_from_files
from ._demo import demo
from ._epoch_jobs import fit_erp_from_files, oddball_from_files
from ._oddball import OddballStudy, oddball
from ._report import Results
from ._responses import ResponseStudy, fit_responses
from ._sound_jobs import am_cascade_from_files, probe_from_file, train_from_files

__all__ = [
    "CascadeStudy",
    "OddballStudy",
    "ResponseStudy",
    "Results",
    "Scale",
    "am_cascade",
    "am_cascade_from_files",
    "decode_from_files",
    "demo",
    "fit_erp_from_files",
    "fit_responses",
    "oddball",
    "oddball_from_files",
    "probe_from_file",
    "train_from_files",
]
