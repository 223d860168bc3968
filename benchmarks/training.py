"""Time the generated logistic and softmax trainers against their peers, with l2 = 1.

python benchmarks/training.py [tuned|untuned|weakest|WORKLOAD]... [--plot FILE]
    [--peer-python PYTHON]
"""

import argparse
import logging
import statistics
from functools import partial
from pathlib import Path

import numpy as np
from environment import PeerEnvironment, add_peer_python_option
from objectives import compute_l2_gap, compute_l2_objective
from peers import list_l2_peers
from timing import ALLOWED_GAP, best_time, shown
from workloads import GROUPS

import symlogit


def measure(environment, name, X, y):
    module = symlogit.model("logistic" if y.max() == 1 else "softmax").compile()
    seconds, fit = best_time(lambda: module.fit(X, y, l2=1.0))
    tight = module.fit(X, y, l2=1.0, tol=1e-12, must_converge=False)
    best = compute_l2_objective(X, y, tight.coef, tight.intercept)
    compute_gap = partial(compute_l2_gap, X, y, best)
    results = {"symlogit": (seconds, compute_gap((fit.coef, fit.intercept)))}
    for peer in list_l2_peers(X, y):
        done = [
            time
            for name, (time, gap) in results.items()
            if name != "symlogit" and gap <= ALLOWED_GAP
        ]
        timeout = max(3.0, min(done, default=np.inf))
        results[peer.name] = peer.time_at_equal_accuracy(environment, compute_gap, timeout)
    accurate = {
        peer: time
        for peer, (time, gap) in results.items()
        if peer != "symlogit" and gap <= ALLOWED_GAP
    }
    fastest = min(accurate, key=accurate.get)
    print(f"\n{name}: {X.shape[0]:,} × {X.shape[1]:,}, {y.max() + 1} classes, {fit.passes} passes")
    for contender, (time, gap) in results.items():
        print(f"  {contender:18} {shown(time):>9}   J is {gap:8.1e} above the best")
    print(f"  {accurate[fastest] / seconds:.1f} times as fast as {fastest}", flush=True)
    return {
        "name": name,
        "size": f"{X.shape[0]:,} × {X.shape[1]:,}" + f", {y.max() + 1} classes" * int(y.max() > 1),
        "ours": seconds,
        "passes": fit.passes,
        "peer": fastest,
        "theirs": accurate[fastest],
    }


def print_table(group, rows):
    print(f"\n{group}\n| Workload | Size | symlogit | Passes | Fastest peer | Its time | Ratio |")
    print("|---|---|--:|--:|---|--:|--:|")
    for row in rows:
        cells = [row["name"], row["size"], shown(row["ours"]), str(row["passes"]), row["peer"]]
        print(f"| {' | '.join(cells)} | {shown(row['theirs'])} | {ratio(row):.1f} |")
    print(f"geometric mean: {statistics.geometric_mean(map(ratio, rows)):.1f}")


def ratio(row):
    return row["theirs"] / row["ours"]


def main():
    choices = GROUPS | {
        name: {name: load} for group in GROUPS.values() for name, load in group.items()
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", default=["tuned"], help=", ".join(choices))
    parser.add_argument("--plot", type=Path, help="also draw the ratios here")
    add_peer_python_option(parser)
    arguments = parser.parse_args()
    if unknown := set(arguments.groups) - set(choices):
        parser.error(f"unknown: {', '.join(sorted(unknown))}")
    logging.disable(logging.WARNING)
    environment = PeerEnvironment(arguments.peer_python)
    results = {
        group: [measure(environment, name, *load()) for name, load in choices[group].items()]
        for group in arguments.groups
    }
    for group, rows in results.items():
        print_table(group, rows)
    if arguments.plot:
        plot(results, arguments.plot)


def plot(results, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.5, 1 + 0.23 * sum(map(len, results.values()))), layout="constrained")
    axes = figure.subplots()
    for group, rows in results.items():
        bars = axes.barh([row["name"] for row in rows], list(map(ratio, rows)), label=group)
        axes.bar_label(bars, fmt="%.1f", padding=3)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xlabel("times as fast as the fastest peer (left of the line is a loss)")
    axes.margins(x=0.1, y=0.01)
    axes.invert_yaxis()
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    main()
