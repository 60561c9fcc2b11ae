"""Settings of the built-in tasks."""

from typing import Annotated, Literal

from pydantic import Field

from fadebed_common.scenario.base import Choice, Plugin, Section

MAX_AUTO_PAIRS = 50


class D2d(Section):
    """D2D link scheduling: each pair learns whether to transmit."""

    name: Literal["d2d"] = "d2d"
    pairs: Literal["auto"] | Annotated[int, Field(ge=1, le=200)] = "auto"
    """Pairs in a layout. `auto` is the number of clients at the start, at most 50."""
    samples: int = Field(2000, ge=1, le=1_000_000)
    """Layouts that each client draws and labels."""
    csi: Literal["own_row"] = "own_row"
    """What a pair knows when it decides."""


class NoTask(Section):
    """Timing only: a 15,008-byte model travels, and nothing is trained."""

    name: Literal["none"] = "none"


TaskSpec = Annotated[D2d | NoTask | Plugin, Choice("name")]
