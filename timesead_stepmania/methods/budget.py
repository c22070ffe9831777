"""Limits on training and scoring that bring the methods within reach of a laptop."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

from ..errors import StepManiaError, require_positive

# The section and the setting that each limit caps.
CAPPED = {"epochs": ("training", "epochs"), "mc_samples": ("detector_params", "num_mc_samples")}
MOST_SCORE_EVERY = 10_000
_NAMES = {"train_windows": "training windows", "epochs": "epochs", "mc_samples": "Monte Carlo samples"}


@dataclass(frozen=True)
class Budget:
    """None lifts a limit, or says that the method has nothing for it to limit."""

    train_windows: int | None = 10_000  # a seeded sample; validation gets as many in proportion to its share
    epochs: int | None = 3
    mc_samples: int | None = 4
    score_every: int = 1  # the same for all rows of a table

    def __post_init__(self) -> None:
        require_positive(vars(self), *vars(self))
        if self.score_every is None or self.score_every > MOST_SCORE_EVERY:
            raise StepManiaError(f"score_every must be from 1 to {MOST_SCORE_EVERY:,}, not {self.score_every}.")

    @classmethod
    def among(cls, settings: Mapping[str, Any]) -> Self:
        return cls(**{field.name: settings.get(field.name, field.default) for field in fields(cls)})

    def __str__(self) -> str:
        return self.with_scoring(_limits_text([self]))

    def with_scoring(self, limits: str) -> str:
        return limits if self.score_every == 1 else f"{limits}; {self.scoring_text}"

    @property
    def scoring_text(self) -> str:
        return "every test frame is scored" if self.score_every == 1 else f"one frame in {self.score_every} is scored"


def _limits_text(budgets: Collection[Budget]) -> str:
    values = {name: sorted({getattr(one, field) for one in budgets} - {None}) for field, name in _NAMES.items()}
    limits = [f"{' or '.join(f'{value:,}' for value in found)} {name}" for name, found in values.items() if found]
    return f"at most {', '.join(limits)}" if limits else "none"


def budgets_summary(budgets: Collection[Budget | None]) -> str:
    """Short enough for a caption, so without the methods' names. None stands for a budget that is not known."""
    if len(set(budgets)) == 1:
        return str(next(iter(budgets)) or "not known")
    text = f"{_limits_text([*filter(None, budgets)])}, where a method has such a limit"
    text += "; not known for scores made elsewhere" if None in budgets else ""
    return next(filter(None, budgets)).with_scoring(text)


def budgets_text(budgets: Mapping[str, Budget]) -> str:
    """Names the methods unless they all had the same."""
    methods = defaultdict(list)
    for name, budget in budgets.items():
        methods[_limits_text([budget])].append(name)
    named = (f"{limits} for {', '.join(names)}" for limits, names in methods.items())
    text = next(iter(methods)) if len(methods) == 1 else "; ".join(named)
    return f"{text}. {next(iter(budgets.values())).scoring_text.capitalize()}"
