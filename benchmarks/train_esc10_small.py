"""Train the "esc10-small" network that ships with the package.

    python benchmarks/train_esc10_small.py ESC-10/audio --tune   # folds 1-3, scored on fold 4
    python benchmarks/train_esc10_small.py ESC-10/audio          # folds 1-4, scored on fold 5

Choose settings with --tune only. Fold 5 is scored once, after the file is written.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import soxr
import torch
from scipy.stats import spearmanr

from skneuro import brain, datasets, models
from skneuro.probes import ModulationProbe

FOLDER = Path(__file__).parents[1] / "skneuro" / "models" / "pretrained"
# Playing each clip slower and faster multiplies the 32 training clips that a class has.
SPEEDS = (0.84, 0.92, 1.0, 1.09, 1.19)


def main() -> None:
    """Train, save unless tuning, and report."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("audio", type=Path, help="ESC-10's folder of class folders")
    parser.add_argument("--tune", action="store_true")
    args = parser.parse_args()
    test_fold = 4 if args.tune else 5

    sounds = datasets.load_sounds(args.audio, sfreq=16_000)
    train, test = sounds[sounds.folds < test_fold], sounds[sounds.folds == test_fold]
    X = [soxr.resample(sound, speed, 1) for speed in SPEEDS for sound in train.data]
    net = models.DilatedConvClassifier(
        sfreq=sounds.sfreq,
        max_steps=8000,
        optimizer=torch.optim.AdamW,
        optimizer__weight_decay=0.05,
        steps_per_epoch=250,
        random_state=0,
    )
    start = time.perf_counter()
    net.fit(X, np.tile(train.target, len(SPEEDS)))
    print(f"trained in {time.perf_counter() - start:.0f} s on {torch.get_num_threads()} threads")
    if not args.tune:
        credit = (FOLDER / "CREDIT.txt").read_text(encoding="utf-8")
        models.save_model(net, FOLDER / "esc10-small.safetensors", credit=credit)

    frames, clips = (
        net.score(test.data, test.target),
        np.mean(net.predict(test.data) == test.target),
    )
    print(f"fold {test_fold}: {frames:.1%} of frames and {clips:.1%} of clips right")
    for name, model in [("trained", net), ("untrained", net.untrained(0))]:
        result = brain.compare(ModulationProbe(model).fit().tuning_)
        print(
            f"{name}: {result}, rank correlation {spearmanr(range(7), result.best_layers)[0]:.2f}"
        )


if __name__ == "__main__":
    main()
