"""The `evaluate` block of a config."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from sysid_cli.core.errors import InputError, OptionError
from sysid_cli.core.options import Options
from sysid_cli.data.rows import parse_rows
from sysid_cli.data.signals import Signal

MAX_HORIZON = 1_000_000_000
Counts = Annotated[list[Annotated[int, Field(ge=1)]], Field(min_length=1, max_length=1000)]
HOLDOUT_ONLY = ("horizon", "free_run", "test_input", "second_input", "test_samples", "checkpoints")


class Evaluation(Options):
    """How models are scored."""

    protocol: Literal["prequential", "holdout"] = Field(
        default="prequential",
        description="prequential: predict each sample, then learn it. holdout: fit, freeze, test. "
        "If no identifier can learn sample by sample, the default is holdout.",
    )
    train: float | str | None = Field(
        default=None,
        description="A number of rows, a fraction, or A:B. holdout fits on them (default: half). prequential "
        "leaves them out of its scores (default: none, or a quarter of a single record).",
    )
    test: str | None = Field(default=None, description="The rows to score, as A:B. Default: all after `train`.")
    init: int | None = Field(default=None, ge=0, description="Leading test rows that are history, and not scored.")
    horizon: int | None = Field(
        default=None, ge=1, le=MAX_HORIZON, description="Also score k-step prediction, with this k."
    )
    free_run: bool | None = Field(default=None, description="Score a free run. Default: if there are inputs.")
    test_input: Signal | None = Field(default=None, description="Test on a separate response to this input.")
    second_input: Signal | None = Field(
        default=None, description="Also test on the response to this input. Its metrics start with `second_`."
    )
    test_samples: int | None = Field(
        default=None, ge=2, description="Length of those separate responses. Default: `samples`."
    )
    checkpoints: Annotated[int, Field(ge=2, le=1000)] | Counts | None = Field(
        default=None,
        description="Also fit on the first so many training rows, and test each fit: a list of counts, or how many "
        "evenly spaced ones.",
    )

    @model_validator(mode="before")
    @classmethod
    def _from_word(cls, given: Any) -> Any:
        return {"protocol": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name in HOLDOUT_ONLY:
            if self.protocol == "prequential" and getattr(self, name) is not None:
                raise OptionError("applies only with protocol: holdout.", name)
        if self.test is not None and self.test_input is not None:
            raise OptionError("`test` and `test_input` both say what to test on: keep one.", "test")
        return self

    def split(self, length: int, single_record: bool) -> tuple[range, range]:
        """The training rows and the scored rows. With a `test_input`, the second are of its own record."""
        if self.protocol == "holdout":
            default = length if self.test_input else 0.5
        else:
            # Without fresh runs to tune on, the leading rows are set aside for that.
            default = 0.25 if single_record else 0
        train = self._rows("train", default if self.train is None else self.train, length)
        if self.test_input is not None:
            test = range(self.test_samples or length)
        else:
            test = self._rows("test", self.test or f"{train.stop}:", length)
            if test.start < train.stop and not (self.protocol == "holdout" and test.stop <= train.start):
                raise OptionError(f"must start after the training rows, which end at {train.stop}.", "test")
        test = test[self.init or 0 :]
        if not test:
            raise OptionError(f"no row is left to test on, out of {length}.", "init" if self.init else "train")
        return train, test

    def checkpoint_counts(self, rows: int) -> list[int]:
        """In order, and none beyond the rows that there are."""
        if isinstance(self.checkpoints, int):
            return sorted({-(-rows * i // self.checkpoints) for i in range(1, self.checkpoints + 1)})
        return sorted({min(count, rows) for count in self.checkpoints or []})

    def _rows(self, key: str, given: float | str, length: int) -> range:
        try:
            return parse_rows(given, length)
        except InputError as error:
            raise OptionError(str(error), key) from error
