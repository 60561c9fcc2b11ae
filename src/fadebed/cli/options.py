"""Arguments that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from fadebed_common.scenario import Scenario

ScenarioArgument = Annotated[
    str | None,
    typer.Argument(metavar="SCENARIO", help="A YAML file or a built-in name. With none, the defaults apply."),
]
ClientsOption = Annotated[
    int | None, typer.Option(help="Number of clients. By default the scenario's, or 20.")
]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting. The value is YAML. Can be repeated."),
]
OutOption = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Folder for the results. By default, in runs/.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")]


def read_scenario(source: str | None, settings: list[str] | None, clients: int | None = None) -> "Scenario":
    from fadebed_common.scenario import load, parse_settings

    return load(
        source or None, parse_settings(settings or []) | ({} if clients is None else {"clients": clients})
    )
