"""How every benchmark takes its times."""

import time
import warnings

PAUSE = 0.3  # seconds, for the previous contender's threads to stop spinning
BUDGET = 1.5  # seconds of repeats for each contender
ALLOWED_GAP = 1e-6  # relative to the best objective
# Some peers apply their tolerance to a sum over the rows, so the loosest that works can be large.
TOLERANCES = tuple(10.0**-n for n in range(-3, 11))


def once(run):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        start = time.perf_counter()
        result = run()
        return time.perf_counter() - start, result


def best_time(run, budget=BUDGET):
    """The shortest of several runs, and the last result. A very slow contender runs once."""
    time.sleep(PAUSE)
    seconds, result = once(run)
    times = [seconds]
    while (sum(times) < budget or (len(times) < 3 and seconds < 4 * budget)) and len(times) < 300:
        seconds, result = once(run)
        times.append(seconds)
    return min(times), result


def loosest(fit, gap, allowed=ALLOWED_GAP, hopeless=float("inf")):
    """Time `fit(tol)` at the loosest tolerance whose result has `gap(result)` within `allowed`.

    The search goes by powers of ten, and then tries three times the one that it found.
    A contender that takes `hopeless` seconds can no longer win, so it is not tightened further.
    """
    for tolerance in TOLERANCES:
        seconds, result = once(lambda tolerance=tolerance: fit(tolerance))
        if gap(result) <= allowed or seconds > hopeless:
            break
    if gap(result) <= allowed:
        sooner, rougher = once(lambda: fit(3 * tolerance))
        if gap(rougher) <= allowed:
            seconds, result, tolerance = sooner, rougher, 3 * tolerance
    if seconds < 4 * BUDGET:
        seconds = min(seconds, best_time(lambda: fit(tolerance))[0])
    return seconds, gap(result)


def shown(seconds):
    return f"{seconds * 1e3:.3g} ms" if seconds < 1 else f"{seconds:.3g} s"


def print_row(name: str, seconds: float, peer_name: str, peer_seconds: float) -> None:
    cells = [name, shown(seconds), peer_name, shown(peer_seconds), f"{peer_seconds / seconds:.1f}"]
    print(f"| {' | '.join(cells)} |", flush=True)
