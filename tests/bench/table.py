"""Taking measurements in turns, and printing them against their targets."""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path


def timed(*command, **arguments):
    """Milliseconds for a command that must succeed."""
    start = time.perf_counter()
    subprocess.run(
        [str(word) for word in command], check=True,
        **{"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, **arguments})
    return (time.perf_counter() - start) * 1000


def median(samples):
    if isinstance(samples[0], dict):
        return {key: statistics.median(one[key] for one in samples) for key in samples[0]}
    return statistics.median(samples)


def amount(value, unit):
    return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f} {unit}"


class Bench:
    def __init__(self, options, scratch):
        self.options = options
        self.row = ""
        self._verdicts = []
        self._scratch = scratch

    def directory(self):
        return Path(tempfile.mkdtemp(dir=self._scratch))

    def threads(self, *default):
        return self.options.threads or default

    def interleaved(self, subjects, rounds=None):
        """Calls each of {name: function} in turn, and returns {name: median}. A function returns a
        number or a dictionary of them."""
        samples = {name: [] for name in subjects}
        for _ in range(min(rounds or self.options.rounds, self.options.rounds)):
            for name, measure in subjects.items():
                samples[name].append(measure())
        return {name: median(values) for name, values in samples.items()}

    def compare(self, label, ours, peer, theirs, at_most=None, faster=None, unit="ms"):
        """The target, if any, is `at_most` times the peer's figure, or `faster` times less."""
        if at_most or (not faster and ours > theirs):
            ratio = f"{ours / theirs:.2f}x"
            verdict = at_most and self._judge(
                label, f"at most {at_most}x", ratio, ours <= at_most * theirs)
        else:
            ratio = f"{theirs / ours:.1f}x faster"
            verdict = faster and self._judge(
                label, f"{faster}x faster", ratio, ours * faster <= theirs)
        self._print(label, amount(ours, unit), f"{peer} {amount(theirs, unit)}", ratio, verdict)

    def figure(self, label, value, unit, at_most=None):
        verdict = at_most is not None and self._judge(
            label, f"at most {at_most} {unit}", amount(value, unit), value <= at_most)
        self._print(label, amount(value, unit), "", "", verdict)

    def print_verdicts(self):
        lines = [("What", "Target", "Figure", "Verdict"), *self._verdicts]
        widths = [max(map(len, column)) for column in zip(*lines)]
        print()
        for line in lines:
            print("  ".join(map(str.ljust, line, widths)).rstrip())
        missed = sum(verdict == "MISSED" for *_, verdict in self._verdicts)
        print(f"\n{len(self._verdicts) - missed} targets met, {missed} missed")

    def _judge(self, label, target, figure, met):
        verdict = "met" if met else "MISSED"
        self._verdicts.append((f"{self.row}: {label.strip()}", target, figure, verdict))
        return f"{verdict}: {target}"

    @staticmethod
    def _print(label, ours, peer, ratio, verdict):
        print(f"  {label:50} {ours:>10}  {peer:>26}  {ratio:>13}  {verdict or ''}".rstrip(),
              flush=True)
