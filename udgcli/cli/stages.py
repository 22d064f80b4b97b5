"""The commands of the pipeline."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from udgcli.cli.options import (
    DEFAULT_OUT,
    DVC_DATA,
    Data,
    Method,
    Out,
    Overrides,
    Params,
    Seed,
    Target,
    found_out,
    open_workspace,
)
from udgcli.common.console import notice
from udgcli.common.errors import InputError


def configure(params: Params = None, overrides: Overrides = None, out: Out = DEFAULT_OUT, data: Data = None) -> None:
    """Check the settings, and split them by stage so that DVC reruns only what a change touches."""
    from udgcli.stages.configure import configure

    configure(open_workspace(params, overrides, out, data))


def prepare_data(params: Params = None, overrides: Overrides = None, out: Out = DEFAULT_OUT, data: Data = None) -> None:
    """Read the source once into the prepared store, and count its domains and classes."""
    from udgcli.cli.display import show_counts
    from udgcli.stages.prepare import prepare_data

    show_counts(prepare_data(open_workspace(params, overrides, out, data)))


def pretrain(
    method: Method = None,
    target: Target = None,
    seed: Seed = None,
    params: Params = None,
    overrides: Overrides = None,
    out: Out = DEFAULT_OUT,
    data: Data = None,
) -> None:
    """Train one run's encoder without class labels. Prepares the data first if need be."""
    from udgcli.stages.launch import launch_pretrain
    from udgcli.stages.outputs import check_outputs
    from udgcli.stages.prepare import prepare_data

    workspace = open_workspace(params, overrides, out, data, method=method, target=target, seed=seed)
    check_outputs(workspace)
    launch_pretrain(workspace, prepare_data(workspace, only_if_stale=True), workspace.grid[0])
    notice(f"Wrote {workspace.folder('pretrain', workspace.grid[0])}")


def extract(
    method: Method = None,
    target: Target = None,
    seed: Seed = None,
    params: Params = None,
    overrides: Overrides = None,
    out: Out = DEFAULT_OUT,
    data: Data = None,
) -> None:
    """Write one run's features for every sample."""
    from udgcli.stages.prepare import current_store

    workspace = open_workspace(params, overrides, out, data, method=method, target=target, seed=seed)
    store = current_store(workspace)
    from udgcli.stages.extract import extract

    extract(workspace, store, workspace.grid[0])
    notice(f"Wrote {workspace.folder('extract', workspace.grid[0])}")


def probe(
    method: Method = None,
    target: Target = None,
    seed: Seed = None,
    params: Params = None,
    overrides: Overrides = None,
    out: Out = DEFAULT_OUT,
    data: Data = None,
) -> None:
    """Fit the probes on one run's features, and score the sources and the target."""
    from udgcli.stages.prepare import current_store
    from udgcli.stages.probe import headline_line, probe

    workspace = open_workspace(params, overrides, out, data, method=method, target=target, seed=seed)
    record = probe(workspace, current_store(workspace), workspace.grid[0])
    typer.echo(f"{workspace.grid[0].key}: {headline_line(record)}")


def report(
    params: Params = None,
    overrides: Overrides = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The runs' folder.", show_default="runs, or else out")
    ] = None,
    data: Data = None,
    experiments: Annotated[bool, typer.Option("--experiments", help="Add the sweeps among DVC's experiments.")] = False,
    partial: Annotated[bool, typer.Option("--partial", help="Report the finished runs, and name the others.")] = False,
    show: Annotated[bool, typer.Option("--show", help="Print the stored report's table, and compute nothing.")] = False,
) -> None:
    """Tables, statistics and figures for the grid."""
    from udgcli.cli.results import show_report, show_stored

    out = out or found_out()
    if data is None and (out / "config").is_dir() and not (out / "data").exists() and DVC_DATA.exists():
        data = DVC_DATA
    if show:
        return show_stored(out)
    from udgcli.stages.report import report

    show_report(report(open_workspace(params, overrides, out, data), experiments=experiments, partial=partial))


class Scheduler(StrEnum):
    slurm = "slurm"
    local = "local"


def _on_cluster(text: str, default: str | bool = False, **more: Any) -> Any:
    return typer.Option(help=text, show_default=default, rich_help_panel="On a cluster", **more)


def run(
    params: Params = None,
    overrides: Overrides = None,
    out: Out = DEFAULT_OUT,
    data: Data = None,
    jobs: Annotated[
        int | None,
        typer.Option(
            "--jobs", "-j", min=1, help="Runs to work on side by side.", show_default="1, or all on a cluster"
        ),
    ] = None,
    cluster: Annotated[
        Scheduler | None, _on_cluster("Send each run to a job: slurm, or local to try that on this machine.")
    ] = None,
    partition: Annotated[str | None, _on_cluster("Slurm's partition.", metavar="NAME")] = None,
    time: Annotated[
        int | None, _on_cluster("A job's limit, at which it is queued again.", "60", min=3, metavar="MINUTES")
    ] = None,
    gpus: Annotated[int | None, _on_cluster("For each job.", "1 a process, or 0 with `device: cpu`", min=0)] = None,
    cores: Annotated[int | None, _on_cluster("For each job.", "4 a process", min=1)] = None,
    memory: Annotated[int | None, _on_cluster("For each job.", "the cluster's", min=1, metavar="GB")] = None,
) -> None:
    """Run every stage for the whole grid, with no git or DVC. Skips what is up to date."""
    from udgcli.stages.grid import failure_summary, run_grid
    from udgcli.stages.outputs import REPORT, check_outputs

    if cluster is None and any(value is not None for value in (partition, time, gpus, cores, memory)):
        raise InputError("--partition, --time, --gpus, --cores and --memory are for a cluster. Add --cluster slurm.")
    workspace = open_workspace(params, overrides, out, data)
    check_outputs(workspace, REPORT)
    if cluster is None:
        failures = run_grid(workspace, jobs or 1)
    else:
        from udgcli.stages.cluster import Cluster, run_on_cluster

        resources = Cluster(cluster.value, partition, time or Cluster.minutes, gpus, cores, memory, jobs)
        failures = run_on_cluster(workspace, resources)
    if len(failures) < len(workspace.grid):
        from udgcli.cli.results import show_report
        from udgcli.stages.report import report

        show_report(report(workspace, partial=bool(failures)))
    if failures:
        raise failure_summary(failures)
