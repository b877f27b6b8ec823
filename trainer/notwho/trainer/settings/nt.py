"""The `[nt]` section of a project."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field


class NtSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    code: Literal["discriminative", "coupled"] = "discriminative"
    front_end: Literal["statistics", "samples"] = "statistics"
    whitening: Annotated[float, Field(ge=1e-4, le=1e4)] | None = None  # None: by validation
    sparsity: float = Field(0.1, ge=0, le=10)
    coherence: float = Field(0, ge=0, le=1000)
    iterations: int = Field(30, ge=1, le=1000)
    codes_per_class: Annotated[int, Field(ge=1, le=256)] | None = None  # None: by validation
    neighbours: int = Field(1, ge=1, le=32)
    # The share of held-out windows of known classes that may be called unknown.
    unknown_rate: float = Field(0.005, ge=0, le=0.5)
