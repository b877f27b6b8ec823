"""The `[psd]` section of a project: settings of `--method mnpt-psd`."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class PsdSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    depth: int = Field(2, ge=1, le=16)  # M, the precoders in a cluster
    activation: Literal["logistic", "tanh", "relu", "sine"] = "relu"
    loss: Literal["hinge", "logistic", "exponential", "quadratic"] = "hinge"
    constraint: Literal["psd", "none"] = "psd"
    trace: float | None = Field(None, gt=0)  # r, the bound on a trace; by default the width
    zeta: float = Field(0.9, gt=0, lt=1)  # the share of the attacker's highest risk to keep
    public_penalty: float = Field(0.01, gt=0)  # λp
    private_penalty: float = Field(0.01, gt=0)  # λq
    iterations: int = Field(15, ge=1, le=10_000)  # at most, in each of the two phases
    tolerance: float = Field(1e-3, ge=0)
    max_windows: int = Field(240, ge=8, le=4000)  # the kernel's cost grows with its square
