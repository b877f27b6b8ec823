"""The kinds of detector that a model file can hold."""

from typing import Annotated

from pydantic import Field

from .gallery import Gallery
from .layered import LayerDetector

Detector = Annotated[LayerDetector | Gallery, Field(discriminator="kind")]
