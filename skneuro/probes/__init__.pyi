from ._detection_probe import DetectionProbe, DetectionTuning
from ._foreign_model import ForeignModel
from ._frequency_probe import FrequencyProbe
from ._frequency_tuning import FrequencyTuning
from ._integration_probe import IntegrationProbe, IntegrationTuning
from ._latency_probe import LatencyProbe
from ._latency_tuning import LatencyTuning, class_stability
from ._modulation_probe import ModulationProbe
from ._modulation_tuning import ModulationTuning
from ._oddball_probe import OddballProbe, OddballTuning
from ._recorder import UnitRecorder
from ._ripple_probe import RippleProbe, RippleTuning
from ._sweeps import ToneSweep, sweep_tones
from ._twins import make_twin

__all__ = [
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
    "RippleProbe",
    "RippleTuning",
    "ToneSweep",
    "UnitRecorder",
    "class_stability",
    "make_twin",
    "sweep_tones",
]
