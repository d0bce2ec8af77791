import argparse
import importlib
import os
import tempfile
from pathlib import Path

from bench.crashes import LOADINGS
from bench.table import Bench
from support.paths import BUILD


def main():
    modules = {
        path.stem.removeprefix("rows_"): importlib.import_module(f"bench.{path.stem}")
        for path in sorted(Path(__file__).parent.glob("rows_*.py"))}
    parser = argparse.ArgumentParser(
        "tests/bench/run", formatter_class=argparse.RawDescriptionHelpFormatter,
        description="Measures Epitaph beside its peers, in turns, and prints medians and ratios.",
        epilog="rows:\n" + "\n".join(
            f"  {name:10} {module.__doc__.splitlines()[0]}" for name, module in modules.items()))
    parser.add_argument("rows", nargs="*", help="all by default")
    parser.add_argument("--rounds", type=int, default=7, help="of each measurement; 7 by default")
    parser.add_argument("--threads", type=lambda text: [int(one) for one in text.split(",")],
                        metavar="N,N", help="the sizes of workloads that have threads")
    parser.add_argument("--loading", type=lambda text: text.split(","), default=LOADINGS,
                        metavar="NAME,NAME", help=f"of the client: {', '.join(LOADINGS)}")
    parser.add_argument("--quick", action="store_true", help="leave out peers with no target")
    options = parser.parse_args()
    for name in sorted({*options.rows} - {*modules} | {*options.loading} - {*LOADINGS}):
        parser.error(f"there is nothing called {name}")

    print(f"{os.cpu_count()} CPUs, load {os.getloadavg()[0]:.1f}, Linux {os.uname().release}")
    # Not /tmp, where a durable write may cost nothing.
    with tempfile.TemporaryDirectory(prefix="bench-", dir=BUILD) as scratch:
        bench = Bench(options, Path(scratch))
        for name in options.rows or modules:
            print(f"\n{name}: {modules[name].__doc__.splitlines()[0]}")
            bench.row = name
            modules[name].run(bench)
    bench.print_verdicts()


main()
