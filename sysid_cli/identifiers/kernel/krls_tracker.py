"""The kernel RLS tracker (Van Vaerenbergh, Lázaro-Gredilla and Santamaría, IEEE Trans. Neural Networks, 2012)."""

from typing import Literal

from pydantic import Field

from sysid_cli.identifiers.kernel._model import KernelIdentifier
from sysid_cli.identifiers.kernel._settings import LEAST_RIDGE


class KrlsTracker(KernelIdentifier):
    """Kernel RLS that makes every sample a centre, drops the least useful, and forgets back to its prior."""

    forgets_to_prior = True

    forgetting: float = Field(
        default=0.99999, gt=0, le=1, description="λ: at each sample, 1 − λ of the model goes back to its prior."
    )
    regularization: float | None = Field(
        default=0.001, ge=LEAST_RIDGE, le=1e9, description="The variance of the noise over that of the Gaussians' sum."
    )
    trend: Literal["linear", "constant", "none"] = Field(
        default="constant", description="What is fitted beside the Gaussians. The published tracker has none."
    )
    adapt_width: bool = Field(default=False, description="As in `krls`. The published tracker has a fixed width.")
    threshold: float = Field(default=0.0, ge=0, description="As in `krls`. The published tracker has no error test.")
    follow_jumps: bool = Field(default=False, description="As in `krls`. The published tracker does not.")
