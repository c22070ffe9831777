"""Limits on training that bring the methods within reach of a laptop. Test frames are never thinned."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

from ..errors import require_positive

# The section and the setting that each limit caps.
CAPPED = {"epochs": ("training", "epochs"), "mc_samples": ("detector_params", "num_mc_samples")}
_NAMES = {"train_windows": "training windows", "epochs": "epochs", "mc_samples": "Monte Carlo samples"}


@dataclass(frozen=True)
class Budget:
    """None lifts a limit, or says that the method has nothing for it to limit."""

    train_windows: int | None = 10_000  # a seeded sample; validation gets as many in proportion to its share
    epochs: int | None = 3
    mc_samples: int | None = 4

    def __post_init__(self) -> None:
        require_positive(vars(self), *vars(self))

    @classmethod
    def among(cls, settings: Mapping[str, Any]) -> Self:
        return cls(**{field.name: settings[field.name] for field in fields(cls)})

    def __str__(self) -> str:
        return _limits_text([self])


def _limits_text(budgets: Collection[Budget]) -> str:
    values = {name: sorted({getattr(one, field) for one in budgets} - {None}) for field, name in _NAMES.items()}
    limits = [f"{' or '.join(f'{value:,}' for value in found)} {name}" for name, found in values.items() if found]
    return f"at most {', '.join(limits)}" if limits else "none"


def budgets_summary(budgets: Collection[Budget | None]) -> str:
    """Short enough for a caption, so without the methods' names. None stands for a budget that is not known."""
    if len(set(budgets)) == 1:
        return str(next(iter(budgets)) or "not known")
    text = f"{_limits_text([*filter(None, budgets)])}, where a method has such a limit"
    return text + ("; not known for scores made elsewhere" if None in budgets else "")


def budgets_text(budgets: Mapping[str, Budget]) -> str:
    """Names the methods unless they all had the same."""
    methods = defaultdict(list)
    for name, budget in budgets.items():
        methods[budget].append(name)
    if len(methods) == 1:
        return str(next(iter(methods)))
    return "; ".join(f"{budget} for {', '.join(names)}" for budget, names in methods.items())
