"""`testbed provision`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer
from rich.text import Text

from testbed.cli import terminal
from testbed.errors import MachineError
from testbed.scenario.values.wording import counted

if TYPE_CHECKING:
    from testbed.provision.machines import Machine
    from testbed.provision.playbook import Outcome

commands = typer.Typer()


@commands.command()
def provision(
    inventory: Annotated[
        str | None,
        typer.Option(
            "--inventory", "-i", metavar="FILE", help="An Ansible inventory, or pc1,pc2. Default: this machine."
        ),
    ] = None,
    limit: Annotated[str | None, typer.Option(metavar="PATTERN", help="Only these machines or groups of it.")] = None,
    reboot: Annotated[bool, typer.Option("--reboot", help="Reboot those that need it.")] = False,
    rebuilt_rxe: Annotated[
        bool, typer.Option("--rebuilt-rxe", help="Rebuild rdma_rxe, for fabrics of more than 32 hosts.")
    ] = False,
    worker: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Make Dask workers of this scheduler, and not native hosts.")
    ] = None,
    same_downloads: Annotated[
        bool, typer.Option("--same-downloads", help="Give them this machine's proxy, pip index and certificates.")
    ] = False,
    ask_password: Annotated[bool, typer.Option("--ask-password", help="Ask for their sudo password.")] = False,
) -> None:
    """Turn Debian 13 machines into native hosts, or into workers for sweeps."""
    from testbed.provision import playbook

    request = playbook.Provisioning(inventory, limit, reboot, rebuilt_rxe, worker, same_downloads)
    request.check()
    if ask_password:
        request = replace(request, sudo_password=typer.prompt("sudo password", hide_input=True, err=True))
    errors = terminal.console(stderr=True)

    def say(text: str) -> None:
        errors.print(f"... {text}", style="dim", soft_wrap=True)

    def announce(machine: "Machine") -> None:
        say(f"{machine.name}: {machine.step if machine.state == 'working' else machine.state}")

    outcome = playbook.provision(request, say, announce)
    _show(outcome)
    if any(machine.state != "ready" for machine in outcome.machines):
        raise typer.Exit(MachineError.exit_status)


def _show(outcome: "Outcome") -> None:
    out = terminal.console()
    for machine in sorted(outcome.machines, key=lambda each: each.state != "ready"):
        state = (machine.state, "green" if machine.state == "ready" else "yellow")
        changes = counted(machine.changes, "change") if machine.changes else "nothing changed"
        out.print(Text.assemble((f"{machine.name}: ", "bold"), state, f", {changes}"), soft_wrap=True)
        for line in machine.trouble.splitlines():
            out.print(f"  {line}", soft_wrap=True)
    if len(outcome.machines) > 1:
        out.print(f"Ready: {sum(each.state == 'ready' for each in outcome.machines)} of {len(outcome.machines)}")
    if outcome.log:
        out.print(f"Ansible's own output is in {outcome.log}", soft_wrap=True)
