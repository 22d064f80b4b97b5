"""The commands of the pipeline."""

from typing import Annotated

import typer

from udgcli.cli.options import DEFAULT_OUT, Data, Method, Out, Overrides, Params, Seed, Target, open_workspace
from udgcli.common.console import notice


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
    from udgcli.stages.prepare import prepare_data

    workspace = open_workspace(params, overrides, out, data, method=method, target=target, seed=seed)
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
    """Fit linear and kNN probes on one run's features, and score the sources and the target."""
    from udgcli.stages.prepare import current_store
    from udgcli.stages.probe import headline_means, probe

    workspace = open_workspace(params, overrides, out, data, method=method, target=target, seed=seed)
    means = headline_means(probe(workspace, current_store(workspace), workspace.grid[0]))
    scores = ", ".join(f"{role if role == 'validation' else role.upper()} {mean:.1f}%" for role, mean in means.items())
    typer.echo(f"{workspace.grid[0].key}: {scores or 'no scores'}")


def report(
    params: Params = None,
    overrides: Overrides = None,
    out: Out = DEFAULT_OUT,
    data: Data = None,
    experiments: Annotated[bool, typer.Option("--experiments", help="Add the sweeps among DVC's experiments.")] = False,
    partial: Annotated[bool, typer.Option("--partial", help="Report the finished runs, and name the others.")] = False,
    show: Annotated[bool, typer.Option("--show", help="Print the stored report's table, and compute nothing.")] = False,
) -> None:
    """Tables, statistics and figures for the grid."""
    from udgcli.cli.results import show_report, show_stored

    if show:
        return show_stored(out)
    from udgcli.stages.report import report

    show_report(report(open_workspace(params, overrides, out, data), experiments=experiments, partial=partial))


def run(
    params: Params = None,
    overrides: Overrides = None,
    out: Out = DEFAULT_OUT,
    data: Data = None,
    jobs: Annotated[int, typer.Option("--jobs", "-j", min=1, help="Runs to work on side by side.")] = 1,
) -> None:
    """Run every stage for the whole grid, with no git or DVC. Skips what is up to date."""
    from udgcli.stages.grid import failure_summary, run_grid

    workspace = open_workspace(params, overrides, out, data)
    failures = run_grid(workspace, jobs)
    if len(failures) < len(workspace.grid):
        from udgcli.cli.results import show_report
        from udgcli.stages.report import report

        show_report(report(workspace, partial=bool(failures)))
    if failures:
        raise failure_summary(failures)
