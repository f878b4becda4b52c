"""Train the networks that ship with the package, and put their recipes beside the baselines.

    python benchmarks/train_pretrained.py esc10-deep ESC-10/audio OUT --tune   # scored on fold 4
    python benchmarks/train_pretrained.py esc10-deep ESC-10/audio OUT          # scored on fold 5

Choose settings with --tune only, which trains on folds 1 to 3. Each seed is written to OUT, and is
not trained again if it is there. The one that ships is the first, whatever it scores.
"""

import argparse
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import soxr
import torch

from skneuro import brain, datasets, models, probes, stimuli

# Playing each clip slower and faster multiplies the 32 training clips that a class has.
SPEEDS = (0.84, 0.92, 1.0, 1.09, 1.19)
# Fine steps at first keep the fast modulations that the brainstem follows.
DEEP = [(8, 1), (4, 2), (4, 4), (4, 8), (6, 8), (6, 16), (6, 32), (6, 64), (4, 64), (4, 128),
        (4, 256), (8, 512)]  # fmt: skip


@dataclass(frozen=True)
class Recipe:
    """A network's parameters and seeds, and the share of the clips' level differences to remove."""

    params: dict[str, Any]
    seeds: tuple[int, ...]
    levelling: float = 0.0


RECIPES = {
    "esc10-small": Recipe({"max_steps": 8000, "optimizer__weight_decay": 0.05}, seeds=(0,)),
    # Seed 0 chose this recipe, with the cascade similarity in view. So it is judged on others.
    "esc10-deep": Recipe(
        {
            "architecture": DEEP,
            "max_steps": 10_000,
            "optimizer__weight_decay": 0.1,
            "input_rms": 0.5,
        },
        seeds=(1, 2, 3, 4),
        levelling=0.5,
    ),
}


def train(recipe: Recipe, sounds: datasets.Sounds, seed: int) -> models.DilatedConvClassifier:
    """Train one seed."""
    X = [soxr.resample(sound, speed, 1) for speed in SPEEDS for sound in sounds.data]
    X = [sound * np.float32((0.1 / stimuli.rms(sound)) ** recipe.levelling) for sound in X]
    net = models.DilatedConvClassifier(
        sounds.sfreq, optimizer=torch.optim.AdamW, steps_per_epoch=250, random_state=seed
    )
    return net.set_params(**recipe.params).fit(X, np.tile(sounds.target, len(SPEEDS)))


def random_convolutions(seed: int) -> probes.ModulationTuning:
    """Probe seven strided layers with torch's default weights: a baseline of another shape."""
    torch.manual_seed(seed)
    convolutions = [torch.nn.Conv1d(16 if i else 1, 16, 8, stride=2) for i in range(7)]
    module = torch.nn.Sequential(*(part for c in convolutions for part in (c, torch.nn.ReLU())))
    layers = [str(index) for index in range(1, 14, 2)]
    return probes.ModulationProbe(module, layers=layers, sfreq=16_000, rms=1.0).fit().tuning_


def main() -> None:
    """Train what is missing, and report."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=RECIPES)
    parser.add_argument("audio", type=Path, help="ESC-10's folder of class folders")
    parser.add_argument("out", type=Path)
    parser.add_argument("--tune", action="store_true")
    args = parser.parse_args()
    recipe, test_fold = RECIPES[args.name], 4 if args.tune else 5
    sounds = datasets.load_sounds(args.audio, sfreq=16_000)
    test = sounds[sounds.folds == test_fold]
    credit = files("skneuro.models").joinpath("pretrained", "CREDIT.txt").read_text("utf-8")
    args.out.mkdir(parents=True, exist_ok=True)

    nets = []
    for seed in (0,) if args.tune else recipe.seeds:
        path = args.out / f"{args.name}-fold{test_fold}-seed{seed}.safetensors"
        if not path.exists():
            net = train(recipe, sounds[sounds.folds < test_fold], seed)
            models.save_model(net, path, credit=credit)
        nets.append(net := models.load_model(path))
        frames, clips = (
            net.score(test.data, test.target),
            np.mean(net.predict(test.data) == test.target),
        )
        similarity = brain.compare(probes.ModulationProbe(net).fit().tuning_)
        print(
            f"seed {seed}: {frames:.1%} of frames, {clips:.1%} of clips; {similarity}", flush=True
        )

    print("The recipe", *brain.calibrate(nets, n_seeds=8).summary(), sep="\n")
    print("Its first seed", *brain.calibrate(nets[0]).summary(), sep="\n")
    tunings = [probes.ModulationProbe(net).fit().tuning_ for net in nets]
    others = brain.compare_models(tunings, list(map(random_convolutions, range(8))), random_state=0)
    print("Against random convolutions", others, others.scores.groupby("model").mean(), sep="\n")


if __name__ == "__main__":
    main()
