"""Train and score the paper's six on all cores, against TimeSeAD's own experiments.

Both sides get the same songs, hyperparameters, windows, epochs and samples. The share of training in the work
is that of `make benchmark`, at a twentieth of its size. TimeSeAD is repaired only so that it runs.
"""

import functools
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import geometric_mean

import torch
from timesead.data.dataset import collate_fn
from timesead.data.transforms import DatasetSource, make_pipe_from_dict
from timesead.models.generative import SISVAE, SISVAEAnomalyDetector
from timesead.models.reconstruction import LSTMAEAnomalyDetector
from torch.utils.data import DataLoader

from timesead_stepmania import StepManiaDataset
from timesead_stepmania.dataset.pipelines import Selection
from timesead_stepmania.dataset.windows import FastWindowTransform, window_loader
from timesead_stepmania.experiments.layers import Layer
from timesead_stepmania.experiments.presets import find_preset, read_preset
from timesead_stepmania.experiments.resolving import resolve
from timesead_stepmania.methods.budget import Budget
from timesead_stepmania.methods.output import quietly
from timesead_stepmania.methods.recipe import Recipe, TrainingData
from timesead_stepmania.methods.registry import PAPER_METHODS
from timesead_stepmania.methods.zoo.recipe import ZooRecipe
from timesead_stepmania.methods.zoo.shortcuts.sis_vae import BranchingSISVAEDetector
from timesead_stepmania.processes import tune_own_process

from .timing import CORPUS, Row, best_of
from .windows import InMemory

TRAIN_WINDOWS = Budget().train_windows // 20  # type: ignore[operator]
TEST_SONGS = 4  # about 20,000 frames, a twentieth of the mean over both label sets


class StockRecipe(ZooRecipe):
    """TimeSeAD's classes, transforms and collation, on the very windows that our recipe samples."""

    def _swaps(self) -> dict:
        ours = super()._swaps()
        repairs = {"LSTMAEAnomalyDetector": functools.partial(LSTMAEAnomalyDetector, num_features=128)}
        kept = {name: ours[name] for name in ("make_experiment_tempfile", "open_artifact_from_run")}
        return kept | {
            "load_dataset": self._stock_parts,
            "get_dataloader": lambda part: self.stock_loader(part, shuffle=True),
            **(repairs if self.method.name == "lstm_ae" else {}),
        }

    def _stock_parts(self) -> list:
        parts = []
        for source, kept in self.windows(self._data):
            while source.parent is not None:
                source = source.parent
            stock = make_pipe_from_dict(self.pipeline, source)
            parts.append(torch.utils.data.Subset(stock, kept.tolist()))
            parts[-1].num_features, parts[-1].seq_len = stock.num_features, stock.seq_len
        return parts

    def stock_loader(self, dataset: torch.utils.data.Dataset, *, shuffle: bool) -> DataLoader:
        return DataLoader(dataset, 128, shuffle, collate_fn=collate_fn(self.sections["training"]["batch_dim"]))


@functools.cache
def timer(train_windows: int, test_songs: int) -> Callable[..., float]:
    """Gives a function that times one of the paper's methods, as we run it or as TimeSeAD does."""
    train = StepManiaDataset(CORPUS / "Songs")
    data = TrainingData(train, [train.corpus.groups[song.key] for song in train.songs])
    test = Selection(StepManiaDataset(train.corpus, training=False), range(test_songs))
    paper = read_preset(find_preset("paper"))["method_params"]
    for index in range(len(train)):
        train[index]  # so that neither side pays for the first look at the cache

    def work(recipe: Recipe) -> None:
        network = recipe.train(data, lambda *_: None) if recipe.has_network else None
        detector = recipe.fit_detector(data, network)
        if isinstance(recipe, StockRecipe):
            windows = make_pipe_from_dict(recipe.scoring.pipeline, DatasetSource(test))
            detector.get_labels_and_scores(recipe.stock_loader(windows, shuffle=False))[1].cpu()
        else:
            for index in range(len(test)):
                recipe.scoring.score(detector, test[index][0][0])

    def seconds(name: str, repeats: int, *, device: str = "cpu", stock: bool = False) -> float:
        print(f"  {name}", file=sys.stderr)
        spec = resolve([Layer({"method": name, "train_windows": train_windows, "device": device, **paper[name]})])
        recipe = StockRecipe(spec.method) if stock else spec.recipe()
        recipe.configure(spec.sections, spec.budget, spec.seed, spec.device)
        with quietly():
            return best_of(repeats, functools.partial(work, recipe))

    return seconds


def compare(_: Path) -> Iterator[Row]:
    """The sides take turns, since the machine's speed drifts. Ours has a process that is tuned as our commands are."""
    ours, theirs = [], []
    with ProcessPoolExecutor(1, get_context("spawn"), tune_own_process) as tuned:
        for name in PAPER_METHODS:
            turns = [(tuned.submit(_once, name).result(), _once(name, stock=True)) for _ in range(2)]
            for side, times in zip((ours, theirs), zip(*turns, strict=True), strict=True):
                side.append(min(times))
            yield Row(f"train and score `{name}`", ours[-1], "TimeSeAD's", theirs[-1], 2)
    yield Row("geometric mean of the six", geometric_mean(ours), "TimeSeAD's", geometric_mean(theirs), 7)


def _once(name: str, *, stock: bool = False) -> float:
    return timer(TRAIN_WINDOWS, TEST_SONGS)(name, 1, stock=stock)


def compare_on_a_card(_: Path) -> Iterator[Row]:
    """The paper's four networks, with four times as much training. The CPU has two threads."""
    if not torch.cuda.is_available():
        print("Skipped gpu: there is no CUDA card.")
        return
    torch.set_num_threads(2)
    seconds = timer(4 * TRAIN_WINDOWS, TEST_SONGS)
    for name in PAPER_METHODS[2:]:
        work, ours = f"train and score `{name}` on {torch.cuda.get_device_name()}", seconds(name, 2, device="cuda")
        yield Row(work, ours, "TimeSeAD's, on that card", seconds(name, 1, device="cuda", stock=True), 2)
        yield Row(work, ours, "ours, on the CPU", seconds(name, 1))


def compare_sis_vae(_: Path) -> Iterator[Row]:
    model = SISVAE(128).eval()
    for samples, count in ((4, 1024), (128, 128)):
        windows = FastWindowTransform(DatasetSource(InMemory([count + 99])), 100)
        loader = window_loader(windows, batch_dim=1, batch_size=128)
        detectors = (kind(model, samples) for kind in (BranchingSISVAEDetector, SISVAEAnomalyDetector))
        with quietly():
            ours, theirs = (best_of(2, functools.partial(one.get_labels_and_scores, loader)) for one in detectors)
        yield Row(f"SIS-VAE scoring, {count:,} windows, {samples} samples", ours, "TimeSeAD's", theirs, 5)
