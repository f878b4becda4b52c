from ._base import BaseProbe
from ._detection import DetectionProbe, DetectionTuning
from ._frequency._probe import FrequencyProbe
from ._frequency._tuning import FrequencyTuning
from ._integration import IntegrationProbe, IntegrationTuning
from ._latency._probe import LatencyProbe
from ._latency._tuning import LatencyTuning, class_stability
from ._lesions._lesion import lesion
from ._lesions._lesion_test import LesionTest, lesion_test
from ._modulation._probe import ModulationProbe
from ._modulation._tuning import ModulationTuning
from ._oddball import OddballProbe, OddballTuning
from ._recorder import UnitRecorder
from ._recording._foreign_model import ForeignModel
from ._recording._hub_model import HubModel, load_hub_model
from ._recording._preparation import Preparation
from ._recording._unwrapping import expected_sfreq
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
    "HubModel",
    "IntegrationProbe",
    "IntegrationTuning",
    "LatencyProbe",
    "LatencyTuning",
    "LesionTest",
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
    "expected_sfreq",
    "has_weights",
    "lesion",
    "lesion_test",
    "load_hub_model",
    "make_twin",
    "sweep_tones",
]
