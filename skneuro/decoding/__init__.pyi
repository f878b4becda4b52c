from ._cross_decode import cross_decode
from ._decode import decode
from ._estimators import TimeDecoder, TimeGeneralizer
from ._folds import RecordingFolds
from ._result import DecodingResult
from ._subjects import decode_subjects

__all__ = [
    "DecodingResult",
    "RecordingFolds",
    "TimeDecoder",
    "TimeGeneralizer",
    "cross_decode",
    "decode",
    "decode_subjects",
]
