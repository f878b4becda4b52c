from ._modulation_probe import ModulationProbe
from ._modulation_tuning import ModulationTuning
from ._recorder import UnitRecorder

__all__ = ["ModulationProbe", "ModulationTuning", "UnitRecorder"]
