from ._cross_decode import cross_decode
from ._decode import decode
from ._estimators import TimeDecoder, TimeGeneralizer
from ._folds._recording_folds import RecordingFolds
from ._folds._shuffling import NotExchangeableError
from ._result import DecodingResult
from ._subjects import decode_subjects

__all__ = [
    "DecodingResult",
    "NotExchangeableError",
    "RecordingFolds",
    "TimeDecoder",
    "TimeGeneralizer",
    "cross_decode",
    "decode",
    "decode_subjects",
]
