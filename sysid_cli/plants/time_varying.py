"""A nonlinear plant with an offset that comes and goes, a common test of evolving models."""

from typing import Any

from pydantic import Field

from sysid_cli.plants._difference import DifferencePlant


class TimeVarying(DifferencePlant):
    """y[k] = y[k−1]/(1 + y[k−1]²) + u[k−1]³ + n[k−1], where n is `offset` for a while and otherwise 0."""

    offset: float = Field(default=1.0, description="The value of n while it lasts.")
    after: int = Field(default=1000, ge=0, description="The last sample before n appears.")
    lasts: int = Field(default=1000, ge=1, description="For how many samples it stays.")

    def text(self) -> str:
        window = f"step(k - {self.after + 2}) - step(k - {self.after + self.lasts + 2})"
        return f"y[k-1]/(1 + y[k-1]^2) + u[k-1]^3 + ({self.offset!r})*({window})"

    def default_input(self) -> dict[str, Any]:
        return {"kind": "sine", "period": 100}

    def _own_changes(self, samples: int) -> list[int]:
        return [self.after + 2, self.after + self.lasts + 2]
