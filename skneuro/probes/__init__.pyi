from ._frequency_probe import FrequencyProbe
from ._frequency_tuning import FrequencyTuning
from ._latency_probe import LatencyProbe
from ._latency_tuning import LatencyTuning, class_stability
from ._modulation_probe import ModulationProbe
from ._modulation_tuning import ModulationTuning
from ._recorder import UnitRecorder
from ._sweeps import ToneSweep, sweep_tones

__all__ = [
    "FrequencyProbe",
    "FrequencyTuning",
    "LatencyProbe",
    "LatencyTuning",
    "ModulationProbe",
    "ModulationTuning",
    "ToneSweep",
    "UnitRecorder",
    "class_stability",
    "sweep_tones",
]
