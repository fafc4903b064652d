"""Rate and memory from 1 to 1,000,000 envs, the gain from threads, and a check for leaks."""

import statistics
import sys
import tracemalloc
from pathlib import Path

import workloads as w
from timing import print_header, print_row, rates, ratios, spread

from marblegym.envs.support.files import write_file
from marblegym.training.evaluation.plots import panels, picture

SIZES = [10**power for power in range(7)]
WORKLOADS = {
    "Solitaire-v0": lambda count, **options: w.vector("Solitaire", count, **options),
    "Geese-v0": lambda count, **options: w.vector("Geese", count, **options),
    "FoxAndGeeseBatch": w.both_sides,
}


def peak_bytes(make, count):
    """NumPy reports its arrays to tracemalloc, and the kernels allocate nothing."""
    tracemalloc.start()
    run = make(count)
    tracemalloc.reset_peak()
    run(30)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def plot_sizes(path):
    print_header("Envs", *(f"`{name}` M steps/s, MB" for name in WORKLOADS))
    table = []
    for count in SIZES:
        speeds = [
            statistics.median(rates(make(count), seconds=0.1, rounds=3)[0]) for make in WORKLOADS.values()
        ]
        table.append(
            list(zip(speeds, (peak_bytes(make, count) / 1e6 for make in WORKLOADS.values()), strict=True))
        )
        print_row(f"{count:,}", *(f"{speed / 1e6:.3g}, {size:.3g}" for speed, size in table[-1]))
    axes = panels("Random legal play on one thread", 2, height=3.4)
    for which, (axis, title) in enumerate(zip(axes, ("steps per second", "peak memory, MB"), strict=True)):
        for column, name in enumerate(WORKLOADS):
            axis.loglog(SIZES, [row[column][which] for row in table], marker="o", label=name)
        axis.set(title=title, xlabel="envs")
    axes[0].legend()
    write_file(path, picture(axes), replace=True)


def report_threads(count=524_288):
    print_header(f"{count:,} envs", "1 thread, M steps/s", "2 threads", "Gain")
    for name, make in WORKLOADS.items():
        one, two = rates(make(count), make(count, threads=2), rounds=7)
        print_row(f"`{name}`", spread(one, 1e6), spread(two, 1e6), spread(ratios(two, one)))


def report_floor():
    print_header("`Solitaire-v0` envs", "M steps/s", "Only filling the outputs", "Times slower")
    for count in (4096, 65_536):
        step, floor = rates(w.vector("Solitaire", count), w.fill_only(count), rounds=5)
        print_row(f"{count:,}", spread(step, 1e6), spread(floor, 1e6), spread(ratios(floor, step)))


def resident_megabytes():
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def report_leaks(count=256, steps=10_000_000):
    """Small batches make the most calls, and each call is a chance to leak."""
    print_header(f"{steps:,} steps of {count} envs", "Growth of peak resident memory, MB")
    for name, make in WORKLOADS.items():
        run = make(count)
        run(2000)
        before = resident_megabytes()
        run(steps // count)
        print_row(f"`{name}`", f"{resident_megabytes() - before:.2f}")


if __name__ == "__main__":
    report_leaks()  # first, while the peak is still low
    report_threads()
    report_floor()
    plot_sizes(Path(sys.argv[1] if len(sys.argv) > 1 else "build/scaling.png"))
