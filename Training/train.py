"""Train a network on generated scans: `python -m Training.train NETWORK LABEL_MAPS FOLDER`.

FOLDER gets the checkpoint and the weights. Run the same command again to go on from the checkpoint.
"""

from __future__ import annotations

import argparse
import time
from itertools import chain, islice
from pathlib import Path

import numpy as np
import torch

from multispectral.base.threads import one_blas_thread

from . import anatomy_courses, lesion_courses
from .generator.canvas import Dice
from .generator.heads import Head
from .trainer import Trainer

COURSES = lesion_courses.COURSES | anatomy_courses.COURSES
# Each stretch of this many steps has its own seed and ends in a checkpoint, so a break changes nothing.
_STRETCH = 100


@one_blas_thread()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network", choices=COURSES)
    parser.add_argument("label_maps", type=Path, help="a folder of SynthSeg's training label maps")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--steps", type=int)
    parser.add_argument("--seed", type=int, default=0, help="below 1000: the tests use those above")
    parser.add_argument("--start", type=Path, help="weights to start from, in place of random ones")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    torch.set_flush_denormal(True)
    files = sorted(options.label_maps.glob("*.nii.gz"))
    if not files:
        parser.error(f"{options.label_maps} has no .nii.gz files.")
    heads = [Head.from_file(file, options.folder / "heads") for file in files] + [Head.from_phantom()] * 2
    course = COURSES[options.network]
    heads = [course.prepare(head) for head in heads]
    trainer = Trainer(course, options.steps or course.steps, options.seed, options.device)
    checkpoint = options.folder / f"{options.network}.checkpoint.npz"
    if checkpoint.exists():
        trainer.load(checkpoint)
    elif options.start:
        trainer.start_from(options.start)
    while trainer.step < trainer.steps:
        started = time.monotonic()
        lessons = course.lessons(trainer, Dice([options.seed, trainer.step]), heads)
        score = np.mean(list(chain(*islice(lessons, min(_STRETCH, trainer.steps - trainer.step)))))
        trainer.save(checkpoint)
        trainer.export(options.folder / f"{options.network}.npz")
        print(f"step {trainer.step}: Dice {score:.3f} in {time.monotonic() - started:.0f} s", flush=True)


if __name__ == "__main__":
    main()
