"""How each method's defaults are chosen: three candidates each, judged on the sources' validation split.

    python -m benchmarks.tune [METHOD ...]

The first candidate stays the default unless the best beats it by more than a point, which is about the noise.
The target's scores are never read. naive-scl shares SCL's temperature, so that the two stay a pair.
"""

import sys
from collections.abc import Iterator

from benchmarks.shared import RESULTS, finished_runs, mean_over_fractions, read_rows, settings_for, write_rows


def each(key: str, *values: object) -> list[str]:
    return [f"{key}={value}" for value in values]


CANDIDATES = {
    "scl": each("tau_s", 0.2, 0.1, 0.3),
    "domclp": each("domclp.temperature", 0.2, 0.07, 0.3),
    "simclr": each("simclr.temperature", 0.2, 0.1, 0.3),
    "moco": each("moco.temperature", 0.2, 0.1, 0.3),
    "byol": each("byol.momentum_span", 0.1, 0.02, 0.005),
    "swav": each("swav.epsilon", 0.05, 0.02, 0.01),
    "adco": each("adco.bank_temperature", 0.02, 0.1, 0.2),
    "darling": each("darling.bank_temperature", 0.02, 0.1, 0.2),
    "brad": each("brad.temperature", 0.2, 0.1, 0.3),
    "dn2a": each("dn2a.temperature", 0.2, 0.1, 0.3),
    "simclr-bss": each("simclr-bss.max_ratio", 1, 0.3, 0.1),
    "swav-bss": each("swav-bss.max_ratio", 1, 0.3, 0.1),
    "sagnet": each("sagnet.temperature", 0.2, 0.1, 0.3),
    "ssrl-md": each("ssrl-md.temperature", 0.2, 0.1, 0.3),
    "ddm": each("ddm.temperature", 0.2, 0.1, 0.3),
}


def validation_accuracies(method: str) -> Iterator[float]:
    """Of the linear probe on the projection, averaged over the label fractions: 375 digits alone are too noisy."""
    fixed = [f"methods={method}", "targets=warped", "steps=400", "probes=linear"]
    grids = {f"tune/{candidate}": settings_for([*fixed, candidate]) for candidate in CANDIDATES[method]}
    for _, _, scored in finished_runs(grids):
        yield mean_over_fractions(score for score in scored.scores if score["role"] == "validation")


def main(methods: list[str]) -> None:
    for method in methods:
        rows = [
            {"method": method, "candidate": candidate, "validation": f"{accuracy:.2f}"}
            for candidate, accuracy in zip(CANDIDATES[method], validation_accuracies(method), strict=True)
        ]
        print(*(f"{row['candidate']}: {row['validation']}" for row in rows), sep="\n", flush=True)
        earlier = read_rows("tuning") if (RESULTS / "tuning.csv").exists() else []
        rows += [row for row in earlier if row["method"] != method]
        write_rows("tuning", sorted(rows, key=lambda row: list(CANDIDATES).index(row["method"])))


if __name__ == "__main__":
    main(sys.argv[1:] or list(CANDIDATES))
