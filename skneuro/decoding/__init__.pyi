from ._across._decode_across import decode_across_subjects
from ._across._estimator import AcrossSubjectsDecoder
from ._across._result import AcrossSubjects
from ._cross_decode import cross_decode
from ._decode import decode
from ._estimators import TimeDecoder
from ._folds._recording_folds import RecordingFolds
from ._folds._shuffling import NotExchangeableError
from ._generalizer import TimeGeneralizer
from ._pairs._agreement import Agreement
from ._pairs._decode_pairs import decode_pairs
from ._pairs._estimator import PairDecoder
from ._pairs._result import PairwiseResult
from ._result import DecodingResult
from ._subjects import decode_subjects

__all__ = [
    "AcrossSubjects",
    "AcrossSubjectsDecoder",
    "Agreement",
    "DecodingResult",
    "NotExchangeableError",
    "PairDecoder",
    "PairwiseResult",
    "RecordingFolds",
    "TimeDecoder",
    "TimeGeneralizer",
    "cross_decode",
    "decode",
    "decode_across_subjects",
    "decode_pairs",
    "decode_subjects",
]
