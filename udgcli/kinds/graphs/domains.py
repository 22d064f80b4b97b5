"""Domains for graphs whose source names none."""

from collections import Counter

import numpy as np

from udgcli.common.errors import InputError
from udgcli.datasets.catalogue import SINGLE_DOMAIN
from udgcli.kinds.graphs.parsed import Parsed

DOMAINS = 4


def made_domains(parsed: Parsed, rule: str, notices: list[str]) -> list[str]:
    """One for each graph, by the rule that `graph_domains` names."""
    if rule == "none":
        return [SINGLE_DOMAIN] * len(parsed.rows)
    notices[:] = [notice for notice in notices if f"the domain '{SINGLE_DOMAIN}'" not in notice]
    if rule == "size":
        return size_domains(parsed.graphs.sizes[:, 0], notices)
    if not parsed.scaffolds:
        raise InputError("`graph_domains: scaffold` needs molecules in a column of SMILES. Set it to size or none.")
    return scaffold_domains(parsed.scaffolds, notices)


def size_domains(nodes: np.ndarray, notices: list[str]) -> list[str]:
    """By quartile of node count. Graphs of one size stay together, which can leave fewer than four."""
    quartiles = np.quantile(nodes, np.arange(1, DOMAINS) / DOMAINS)
    found, codes = np.unique(quartiles.searchsorted(nodes), return_inverse=True)
    if len(found) == 1:
        notices.append(f"The graphs' sizes give no quartiles, so all are in the domain '{SINGLE_DOMAIN}'.")
        return [SINGLE_DOMAIN] * len(nodes)
    names = [f"size{code + 1}" for code in range(len(found))]
    spans = [f"{name} {nodes[codes == code].min()} to {nodes[codes == code].max()}" for code, name in enumerate(names)]
    notices.append(f"`graph_domains: size` made domains by quartile of node count: {', '.join(spans)} nodes.")
    return [names[code] for code in codes]


def scaffold_domains(scaffolds: list[str], notices: list[str]) -> list[str]:
    """Each scaffold, commonest first, joins the domain that has the fewest molecules so far."""
    counts, totals, names = Counter(scaffolds), [0] * DOMAINS, {}
    for scaffold in sorted(counts, key=lambda scaffold: (-counts[scaffold], scaffold)):
        smallest = totals.index(min(totals))
        totals[smallest] += counts[scaffold]
        names[scaffold] = f"scaffold{smallest + 1}"
    notices.append(
        f"`graph_domains: scaffold` shared {len(counts):,} Murcko scaffolds among {len(set(names.values()))} domains. "
        "Molecules without a ring count as one scaffold."
    )
    return [names[scaffold] for scaffold in scaffolds]
