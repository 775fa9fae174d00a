"""lfda beside its peers: whole calls on one core, with their results compared."""

import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import csaps
import numpy as np
from matplotlib.figure import Figure

import lfda
from benchmarks.measure import duration, noisy_sine, seconds, table

Row = list[object]


class Race:
    """`peers` holds the R environments `r` and `pspline`."""

    def __init__(self, peers: Path) -> None:
        self.peers = peers
        self.curves: dict[str, dict[int, float]] = {}

    def in_r(self, job: str, t: np.ndarray, y: np.ndarray) -> tuple[float, float]:
        """The peer's seconds and its df, or NaN where it fails."""
        rscript = self.peers / ("pspline" if "Pspline" in job else "r") / "bin" / "Rscript"
        columns = np.column_stack([t, y])
        with tempfile.NamedTemporaryFile() as data:
            columns.T.tofile(data.name)
            sizes = str(len(t)), str(columns.shape[1] - 1)
            command = [rscript, Path(__file__).with_name("peers.R"), job, data.name, *sizes]
            done = subprocess.run(command, capture_output=True, text=True)
        time, df = map(float, done.stdout.split()) if done.returncode == 0 else (np.nan, np.nan)
        return time, df

    def rows(self) -> Iterator[Row]:
        for even in (False, True):
            yield from self.cubic_by_gcv(even)
            yield from self.cubic_with_given_lam(even)
            # smooth.Pspline breaks down at order 4 unless the signal is fast and the gaps near 1.
            t, y = noisy_sine(10_000, even)
            t, y = 1e4 * t, y - np.sin(9 * t) + np.sin(2000 * t)
            yield self.against("D⁴, GCV, n = 1e4" + _grid(even), "Pspline4", t, y, L=4, lam="gcv")
            t, y = noisy_sine(200, even, curves=3000)
            job = "3,000 curves of 200 points, own GCV" + _grid(even)
            yield self.against(job, "Pspline2", t, y, lam="gcv")
        yield self.penalty()
        weather = lfda.datasets.load("canadian_precipitation")
        rain = np.log10(np.maximum(weather.y, 0.05))
        options = {"L": lfda.harmonic(365), "period": 365, "lam": "gcv", "pooled": True}
        yield self.against(
            "35 stations, periodic, pooled GCV", "weather", weather.t, rain, **options
        )
        girls = lfda.datasets.load("berkeley_girls")
        yield self.against(
            "54 increasing growth curves", "scasm", girls.t, girls.y, L=3, shape="increasing"
        )

    def against(self, job: str, peer: str, t: np.ndarray, y: np.ndarray, **options: object) -> Row:
        theirs, their_df = self.in_r(peer, t, y)
        ours, df = _timed(t, y, **options)
        name = {"Pspline2": "smooth.Pspline", "Pspline4": "smooth.Pspline", "weather": "R fda"}
        return _row(job, ours, name.get(peer, peer), theirs, f"df {df:.1f}, {their_df:.1f}")

    def cubic_by_gcv(self, even: bool) -> Iterator[Row]:
        for n in (10**3, 10**4, 10**5, 10**6):
            t, y = noisy_sine(n, even)
            found = {
                "smooth.spline": self.in_r("smooth.spline", t, y),
                "smooth.Pspline": self.in_r("Pspline2", t, y),
            }
            found["lfda"] = ours, df = _timed(t, y, lam="gcv")
            for name, (time, _) in found.items() if even else ():
                self.curves.setdefault(name, {})[n] = time
            peer = min(list(found)[:2], key=lambda name: np.nan_to_num(found[name][0], nan=np.inf))
            job, check = f"D², GCV, n = {n:.0e}" + _grid(even), f"df {df:.1f}, {found[peer][1]:.1f}"
            yield _row(job.replace("e+0", "e"), ours, peer, found[peer][0], check)

    def cubic_with_given_lam(self, even: bool) -> Iterator[Row]:
        for n in (10**4, 10**5, 10**6):
            t, y = noisy_sine(n, even)
            lam = 1e-7 * n

            def theirs(t: np.ndarray = t, y: np.ndarray = y, lam: float = lam) -> np.ndarray:
                return csaps.csaps(t, y, t, smooth=1 / (1 + lam))

            # The exact fit does not depend on the direction of time.
            back = -t[::-1], y[::-1]
            errors = (
                lfda.smooth(t, y, lam=lam).fitted - lfda.smooth(*back, lam=lam).fitted[::-1],
                theirs() - theirs(*back)[::-1],
            )
            drift = ", ".join(f"{np.abs(error).max():.0e}" for error in errors)
            job = f"D², λ given, n = {n:.0e}".replace("e+0", "e") + _grid(even)
            ours = _timed(t, y, lam=lam)[0]
            yield _row(job, ours, "csaps", seconds(theirs), f"change when t is reversed {drift}")

    def penalty(self) -> Row:
        def ours() -> np.ndarray:
            return lfda.penalty_matrix(lfda.harmonic(365), lfda.BSplineBasis((0, 365), 200, 6))

        theirs, trace = self.in_r("penalty", np.zeros(1), np.zeros(1))
        check = f"traces differ by {abs(trace / np.trace(ours()) - 1):.0e}"
        return _row("harmonic R, 200 B-splines", seconds(ours), "R fda", theirs, check)

    def plot(self, path: Path) -> None:
        figure = Figure(figsize=(6, 3.8), layout="constrained")
        ax = figure.subplots()
        for name, times in self.curves.items():
            ax.loglog(list(times), list(times.values()), "o-", label=name)
        ax.set(xlabel="n", ylabel="seconds", title="Cubic spline by GCV: even times, one core")
        ax.legend(frameon=False)
        figure.savefig(path, dpi=100)


def _grid(even: bool) -> str:
    return ", even" if even else ", random"


def _timed(t: np.ndarray, y: np.ndarray, **options: object) -> tuple[float, float]:
    """A call that returns the fitted values, and the df if λ was chosen, as the peers' calls do."""
    given = not isinstance(options.get("lam", "auto"), str)
    results: Callable[[lfda.Fit], object] = lambda fit: (fit.fitted, given or fit.df)  # noqa: E731
    time = seconds(lambda: results(lfda.smooth(t, y, workers=1, **options)))
    return time, float(np.mean(lfda.smooth(t, y, **options).df))


def _row(job: str, ours: float, peer: str, theirs: float, check: str) -> Row:
    ratio = "–" if np.isnan(theirs) else f"{theirs / ours:.1f}×"
    return [job, duration(ours), peer, duration(theirs), ratio, check]


def run(peers: Path, plot: Path | None) -> None:
    race = Race(peers)
    header = ["job", "lfda", "peer", "its time", "ratio", "check (lfda, peer)"]
    table("Against the peers", header, race.rows())
    if plot:
        race.plot(plot)
