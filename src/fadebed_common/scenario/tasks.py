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


class Digits(Section):
    """Handwritten digits, divided among the clients. It needs scikit-learn."""

    name: Literal["digits"] = "digits"
    partition: Literal["iid", "dirichlet", "shards"] = "iid"
    """Deal the images at random, by uneven shares of each class, or in runs of one class."""
    alpha: float = Field(0.5, ge=1e-3, le=1e6)
    """`dirichlet`: the smaller it is, the more the clients differ."""
    shards: int = Field(2, ge=1, le=1000)
    """`shards`: runs that each client gets, and so about the number of classes that it sees."""


class NoTask(Section):
    """Timing only: a 15,008-byte model travels, and nothing is trained."""

    name: Literal["none"] = "none"


TaskSpec = Annotated[D2d | Digits | NoTask | Plugin, Choice("name")]
