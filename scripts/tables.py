"""The generated blocks on settings, methods and speed. Every figure comes from a file in benchmarks/results."""

from collections.abc import Callable

from benchmarks.shared import read_rows
from scripts.markdown import Row, grouped, machine, table
from udgcli.settings.methods import METHODS
from udgcli.settings.rendering import render_reference

CODE, PAPER, DESCRIPTION = "Released code", "The paper", "Description"
ORIGINS = {
    "scl": ("Anonymous, under review", PAPER),
    "naive-scl": ("SCL's ablation", PAPER),
    "domclp": ("Lee, Kim and Lee, 2025", PAPER),
    "simclr": ("Chen et al., 2020", CODE),
    "moco": ("He et al., 2020; Chen et al., 2020", CODE),
    "byol": ("Grill et al., 2020", CODE),
    "swav": ("Caron et al., 2020", CODE),
    "adco": ("Hu et al., 2021", CODE),
    "darling": ("Zhang et al., 2022", DESCRIPTION),
    "brad": ("Harary et al., 2022", CODE),
    "dn2a": ("Liu et al., 2023", DESCRIPTION),
    "simclr-bss": ("Scalbert et al., 2023", DESCRIPTION),
    "swav-bss": ("Scalbert et al., 2023", DESCRIPTION),
    "sagnet": ("Nam et al., 2021", f"{CODE}, made self-supervised here"),
    "ssrl-md": ("Feng, Xu and Tao, 2019", DESCRIPTION),
    "ddm": ("Kalibhat et al., 2023", DESCRIPTION),
}


def methods() -> str:
    costs = {row["contender"]: f"{float(row['time_over_simclr']):.1f}" for row in read_rows("method-costs")}
    rows = [
        (
            f"`{name}`",
            entry.idea,
            "Yes" if entry.uses_domains else "No",
            *ORIGINS.get(name, ("", "")),
            costs.get(name, ""),
        )
        for name, entry in METHODS.items()
    ]
    return table(["Method", "Idea", "Needs domain labels", "Paper", "Follows", "Cost"], rows, text_columns=5)


def discovery() -> str:
    rows = [(f"`{row['variant']}`", row["adjusted_rand_index"]) for row in read_rows("discovery")]
    return table(["`discovery_features`", "Adjusted Rand index (0 is chance, 1 a full match)"], rows)


def speed() -> str:
    stored, lines = read_rows("speed"), []
    for case, precisions in grouped(stored, "case").items():
        for precision, own in grouped(precisions, "precision").items():
            by_name = {row["contender"].partition(",")[0]: row for row in own}
            rates = [f"{int(by_name[name]['samples_per_second']):,}" for name in ("simclr", "lightly")]
            ratio = {name: float(row["time_over_simclr"]) for name, row in by_name.items()}
            ratios = f"{ratio['lightly']:.1f}x", f"{ratio['model alone']:.0%}", f"{ratio['domclp']:.2f}"
            counts = ", ".join(by_name[name]["operators"] for name in ("simclr", "scl", "domclp"))
            lines.append([f"{case}, {precision}", *rates, *ratios, counts])
    header = ["Backbone", "udg", "lightly", "Over lightly", "Of the limit", "DomCLP's cost", "Operators"]
    return table(header, lines) + machine(stored) + f" Medians of {stored[0]['rounds']} rounds."


def graph_speed() -> str:
    stored = read_rows("graphs-speed")
    ratios = ", ".join(f"{float(row['ratio']):.1f}x on `{row['data']}`" for row in stored)
    return f"Over a PyG DataLoader script with per-graph transforms: {ratios}."


def overheads() -> str:
    stored = read_rows("overheads")
    rows = [(row["what"], f"{float(row['udg']) / float(row['counterpart']):.2f}") for row in stored]
    return table(["Compared", "Ratio"], rows) + machine(stored)


def fit_scale() -> str:
    stored = read_rows("new-site-scale")
    rows = [
        [f"`{command}`", *(f"{row['cpu_seconds']} s, {int(row['megabytes']):,} MB" for row in own)]
        for command, own in grouped(stored, "command").items()
        if command != "fit"
    ]
    return table(["Rows", *(f"{int(size):,}" for size in grouped(stored, "rows"))], rows) + machine(stored)


def scale() -> str:
    stored = read_rows("scale")

    def time(row: Row) -> str:
        return f"{row['ms_per_step']} ms a step" if row["ms_per_step"] else f"{row['seconds']} s"

    rows = [
        [f"`{stage}`", *map(time, own), *(f"{int(row['private_mib']):,} MiB" for row in own)]
        for stage, own in grouped(stored, "stage").items()
    ]
    sizes = [f"{int(size):,}" for size in grouped(stored, "samples")]
    return table(["Stage", *(f"{what}, {size}" for what in ("Time", "Memory") for size in sizes)], rows) + machine(
        stored
    )


BLOCKS: dict[str, Callable[[], str]] = {
    "settings": render_reference,
    "methods": methods,
    "discovery": discovery,
    "speed": speed,
    "graph-speed": graph_speed,
    "overheads": overheads,
    "scale": scale,
    "fit-scale": fit_scale,
}
