from ._decode import decode
from ._estimators import TimeDecoder, TimeGeneralizer
from ._result import DecodingResult
from ._subjects import decode_subjects

__all__ = ["DecodingResult", "TimeDecoder", "TimeGeneralizer", "decode", "decode_subjects"]
