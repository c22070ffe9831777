"""Limits on training that bring the methods within reach of a laptop. Test frames are never thinned."""

from dataclasses import dataclass

from ..errors import StepManiaError


@dataclass(frozen=True)
class Budget:
    """None lifts a limit."""

    train_windows: int | None = 10_000  # a seeded sample; validation gets as many in proportion to its share
    epochs: int | None = 3
    mc_samples: int | None = 4

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and not (isinstance(value, int) and value >= 1):
                raise StepManiaError(f"{name} must be a whole number of at least 1, or None; not {value!r}.")

    def __str__(self) -> str:
        names = ("training windows", "epochs", "Monte Carlo samples")
        limits = [f"{value:,} {name}" for name, value in zip(names, vars(self).values(), strict=True) if value]
        return f"at most {', '.join(limits)}" if limits else "none"
