from ._base import BaseProbe
from ._detection import DetectionProbe, DetectionTuning
from ._frequency._probe import FrequencyProbe
from ._frequency._tuning import FrequencyTuning
from ._integration import IntegrationProbe, IntegrationTuning
from ._latency._probe import LatencyProbe
from ._latency._tuning import LatencyTuning, class_stability
from ._modulation._probe import ModulationProbe
from ._modulation._tuning import ModulationTuning
from ._oddball import OddballProbe, OddballTuning
from ._recorder import UnitRecorder
from ._recording._foreign_model import ForeignModel
from ._recording._preparation import Preparation
from ._ripple import RippleProbe, RippleTuning
from ._strf import STRFProbe, STRFTuning
from ._sweeps import ToneSweep, sweep_tones
from ._twins import has_weights, make_twin

__all__ = [
    "BaseProbe",
    "DetectionProbe",
    "DetectionTuning",
    "ForeignModel",
    "FrequencyProbe",
    "FrequencyTuning",
    "IntegrationProbe",
    "IntegrationTuning",
    "LatencyProbe",
    "LatencyTuning",
    "ModulationProbe",
    "ModulationTuning",
    "OddballProbe",
    "OddballTuning",
    "Preparation",
    "RippleProbe",
    "RippleTuning",
    "STRFProbe",
    "STRFTuning",
    "ToneSweep",
    "UnitRecorder",
    "class_stability",
    "has_weights",
    "make_twin",
    "sweep_tones",
]
