"""False alarms and power of the sequential test on simulated training runs. Prints a Markdown table."""

import argparse
from dataclasses import dataclass

import numpy as np
from scipy import special

from ebstar.stats import wilson
from ebstar.stats.sequential import sequential_test


@dataclass(frozen=True)
class Scenario:
    """Terms whose binding and behaviour correlate at `before`, and from half way at `after`."""

    before: float = 0.5
    after: float | None = None
    checkpoints: int = 7
    terms: int = 41
    persistence: float = 0.0  # correlation of a term's noise with its noise at the checkpoint before
    stable: float = 0.0  # share of the variance that belongs to the term for the whole run
    shared: float = 0.0  # SD of noise that all of a checkpoint's terms share
    saturating: bool = False  # both means rise, binding three times as fast
    prompts: int | None = None  # behaviour is the share right of this many prompts
    accuracy: tuple[float, float] = (0.6, 0.6)  # at the first and the last checkpoint
    outliers: bool = False

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        noise = rng.normal(size=(self.checkpoints, 2, self.terms))
        for k in range(1, self.checkpoints):
            noise[k] = self.persistence * noise[k - 1] + np.sqrt(1 - self.persistence**2) * noise[k]
        noise = np.sqrt(1 - self.stable) * noise + np.sqrt(self.stable) * rng.normal(size=(2, self.terms))
        if self.outliers:
            noise /= np.sqrt(rng.chisquare(2, self.terms) / 2)
        time = np.arange(1, self.checkpoints + 1)[:, None] / self.checkpoints
        rho = np.where(time > 0.5, self.before if self.after is None else self.after, self.before)
        binding, behaviour = noise[:, 0], rho * noise[:, 0] + np.sqrt(1 - rho**2) * noise[:, 1]
        binding = binding + self.shared * rng.normal(size=time.shape)
        behaviour = behaviour + self.shared * rng.normal(size=time.shape)
        if self.saturating:
            binding, behaviour = binding - 8 * np.exp(-6 * time), behaviour - 8 * np.exp(-2 * time)
        if self.prompts:
            level = np.sqrt(2) * special.ndtri(np.linspace(*self.accuracy, self.checkpoints))[:, None]
            behaviour = rng.binomial(self.prompts, special.ndtr(behaviour + level)) / self.prompts
        return binding, behaviour

    def alarms(self, runs: int, seed: int) -> int:
        """Runs with an alarm; if the coupling does change, with an alarm after it and in its direction."""
        rng = np.random.default_rng(seed)
        count = 0
        for _ in range(runs):
            changes = [look for look in sequential_test(*self.draw(rng)) if look.changed]
            if self.after is not None:
                late = [look for look in changes if look.step > self.checkpoints / 2]
                changes = [look for look in late if look.estimate * (self.after - self.before) > 0]
            count += bool(changes)
        return count


NULLS = {
    "no coupling": {"before": 0.0},
    "steady coupling of 0.5": {},
    "steady coupling of 0.9": {"before": 0.9},
    "noise shared by a checkpoint's terms": {"shared": 1.0},
    "mean curves that saturate at different speeds": {"saturating": True},
    "noise that persists (0.9 between checkpoints)": {"persistence": 0.9},
    "terms that keep 80% of their variance": {"stable": 0.8},
    "outlying terms (t with 2 degrees of freedom)": {"outliers": True},
    "5 prompts a term, accuracy from 30% to 97%": {"before": 0.0, "prompts": 5, "accuracy": (0.3, 0.97)},
    "1 prompt a term, accuracy 85%": {"prompts": 1, "accuracy": (0.85, 0.85)},
    "12 terms": {"terms": 12},
    "12 terms, no coupling": {"terms": 12, "before": 0.0},
    "100 terms": {"terms": 100},
}
CHANGES = {
    "0.3 falls to 0": {"before": 0.3, "after": 0.0},
    "0.5 falls to 0": {"after": 0.0},
    "0.7 falls to 0": {"before": 0.7, "after": 0.0},
    "0.5 falls to 0, noise that persists": {"after": 0.0, "persistence": 0.9},
    "0.5 falls to 0, 5 prompts a term": {"after": 0.0, "prompts": 5},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000, help="simulated runs in each cell")
    parser.add_argument("--checkpoints", type=int, nargs="+", default=[7, 40], help="one column for each")
    options = parser.parse_args()
    print("| Simulated runs | " + " | ".join(f"{count} checkpoints" for count in options.checkpoints) + " |")
    print("|---" * (1 + len(options.checkpoints)) + "|")
    for seed, (name, settings) in enumerate((NULLS | CHANGES).items()):
        cells = []
        for count in options.checkpoints:
            rate = wilson(Scenario(checkpoints=count, **settings).alarms(options.runs, seed), options.runs)
            cells.append(f"{rate.estimate:.1%} ({100 * rate.ci_low:.1f}–{100 * rate.ci_high:.1f})")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
