"""Load an audio model of Hugging Face's transformers, with its own front end."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from torch.nn.utils import parametrize

from skneuro._extras import import_extra
from skneuro._progress import is_watched
from skneuro._types import PathLike, Singles, Sound
from skneuro.probes._recording._foreign_model import ForeignModel

WHISPER, AST = "whisper", "audio-spectrogram-transformer"
AST_FRAME, AST_HOP = 400, 160  # samples; fixed in its feature extractor
_WAVEFORM_LAYERS = ("feature_extractor.conv_layers.*", "encoder.layers.*")
_LAYERS = {
    "wav2vec2": _WAVEFORM_LAYERS,
    "hubert": _WAVEFORM_LAYERS,
    "wavlm": _WAVEFORM_LAYERS,
    WHISPER: ("conv1", "conv2", "layers.*"),
    AST: ("embeddings", "layers.*"),
}
_SPEECH_RMS = 0.05  # about that of the recordings that such models are trained on


@dataclass(frozen=True, eq=False, repr=False)
class HubModel(ForeignModel):
    """What `load_hub_model` returns: a `ForeignModel` whose layout is known.

    Parameters
    ----------
    model, front_end, input_duration, time_axis, frame_rate, to_rate, layers, sfreq, rms, name
        As in `ForeignModel`.
    """

    def __repr__(self) -> str:
        return f"load_hub_model({self.name!r})"


@dataclass(frozen=True)
class _FrontEnd:
    """A model's feature extractor, for one sound."""

    extractor: Any
    options: dict[str, Any]

    def __call__(self, sound: Sound) -> Singles:
        rate, key = self.extractor.sampling_rate, self.extractor.model_input_names[0]
        return self.extractor(sound, sampling_rate=rate, return_tensors="np", **self.options)[key]


def load_hub_model(name_or_folder: PathLike) -> HubModel:
    """Load wav2vec 2.0, HuBERT, WavLM, Whisper or AST, ready for every probe and for `brain`.

    It needs the extra ``hub``. The model comes with its rate, level and front end, and records its
    convolutions and transformer layers unless it is given other `layers`. Of Whisper, only the
    encoder is kept. Weights are read from safetensors files, and no code is downloaded.

    Whisper and AST pad every sound to a fixed length, and the frames of that padding are left out.
    A sound that is longer than their input, or than 30 s, is played in consecutive windows.

    Parameters
    ----------
    name_or_folder : str or path-like
        A name on the Hugging Face Hub, such as "openai/whisper-tiny", or a folder that
        ``save_pretrained`` wrote.

    Returns
    -------
    model : HubModel
    """
    transformers, source = import_extra("transformers"), str(name_or_folder)
    with _quiet(transformers):
        try:
            config = transformers.AutoConfig.from_pretrained(source, trust_remote_code=False)
        except (OSError, ValueError) as error:
            raise ValueError(
                f"{source!r} is neither a folder with a model nor one that can be downloaded: "
                f"{error}"
            ) from error
        if (family := config.model_type) not in _LAYERS:
            raise ValueError(
                f"{source} is a {family!r} model, but load_hub_model reads {list(_LAYERS)}. Wrap "
                "other models in ForeignModel."
            )
        module = _load_encoder(transformers, source, config)
        extractor = _load_extractor(transformers, source, config)
    n_fixed, options = 0, {}
    if family == WHISPER:
        n_fixed = 2 * config.max_source_positions * extractor.hop_length
        options = {"max_length": n_fixed}
    elif family == AST:
        n_fixed = AST_FRAME + (config.max_length - 1) * AST_HOP
    return HubModel(
        module,
        _FrontEnd(extractor, options),
        input_duration=n_fixed / extractor.sampling_rate or None,
        layers=_LAYERS[family],
        sfreq=extractor.sampling_rate,
        rms=_SPEECH_RMS,
        name=source,
    )


def _load_encoder(transformers: Any, source: str, config: Any) -> Any:
    try:
        model, report = transformers.AutoModel.from_pretrained(
            source, config=config, dtype="float32", use_safetensors=True, output_loading_info=True
        )
    except (SafetensorError, RuntimeError) as error:
        raise ValueError(f"The weights of {source} are damaged: {error}") from error
    # transformers would fill in missing weights at random. These two are never used here.
    unused = ("decoder.", "masked_spec_embed")
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith(unused)):
        raise ValueError(f"{source} lacks {len(missing)} weights, such as {missing[0]}.")
    if "masked_spec_embed" in report["missing_keys"]:  # or no two loads would share a cache
        model.masked_spec_embed.data.zero_()
    for part in list(model.modules()):  # torch cannot pickle a weight that it computes on demand
        if parametrize.is_parametrized(part, "weight"):
            parametrize.remove_parametrizations(part, "weight")
            part._load_state_dict_pre_hooks.clear()  # nor the hook that this leaves behind
    return (model.encoder if config.model_type == WHISPER else model).eval()


def _load_extractor(transformers: Any, source: str, config: Any) -> Any:
    folder = Path(source)
    if not folder.is_dir() or any(folder.glob("*processor_config.json")):
        return transformers.AutoFeatureExtractor.from_pretrained(source)
    if config.model_type == WHISPER:  # its configuration settles its front end
        return transformers.WhisperFeatureExtractor(config.num_mel_bins)
    warnings.warn(
        f"{source} has no preprocessor_config.json, so the usual front end of its family is used: "
        "16 kHz, and normalised. If the model had another, save its feature extractor there too.",
        stacklevel=3,
    )
    if config.model_type == AST:
        shape = {"num_mel_bins": config.num_mel_bins, "max_length": config.max_length}
        return transformers.ASTFeatureExtractor(**shape)
    return transformers.Wav2Vec2FeatureExtractor()


@contextmanager
def _quiet(transformers: Any) -> Iterator[None]:
    """Hide the report on the heads that are not loaded, and keep progress bars out of logs."""
    logging = transformers.logging
    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    if not is_watched(sys.stderr):
        logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
