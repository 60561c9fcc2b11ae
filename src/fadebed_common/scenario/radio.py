"""Settings of the cell and its two links."""

from typing import Annotated, Literal

from pydantic import Field

from fadebed_common.limits import MAX_RESOURCE_BLOCKS
from fadebed_common.scenario.base import Choice, Seconds, Section


class Link(Section):
    resource_blocks: int = Field(6, ge=1, le=MAX_RESOURCE_BLOCKS)
    """RBs of the band."""
    payload_bytes: int | None = Field(None, ge=1, le=10**12)
    """Take air time for this many bytes, instead of the encoded tensors'."""
    latency_s: Seconds = 0
    """Added to every transfer, after its last slot."""


class Rayleigh(Link):
    model: Literal["rayleigh"] = "rayleigh"


class Ideal(Link):
    """Transfers take no time."""

    model: Literal["ideal"] = "ideal"


UplinkSpec = Annotated[Rayleigh | Ideal, Choice("model")]
DownlinkSpec = Annotated[Rayleigh | Ideal, Choice("model")]


class CellSpec(Section):
    """Where the server and the clients are."""
