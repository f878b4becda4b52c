from ._decode import decode
from ._estimators import TimeDecoder, TimeGeneralizer
from ._result import DecodingResult

__all__ = ["DecodingResult", "TimeDecoder", "TimeGeneralizer", "decode"]
