"""Draws each case's gains over the faster peer. The same results give the same bytes."""

import argparse
import statistics
from pathlib import Path

import matplotlib.pyplot as plt
import results
from matplotlib.ticker import LogLocator, NullLocator

# The picture has no background, so each colour must stand out from white and from near black.
INK = "#767d86"
COLOURS = ("#2f81f7", "#d9730d")
STYLE = {
    "font.size": 10,
    "svg.hashsalt": "opkiln",
    "text.color": INK,
    "xtick.color": INK,
    "ytick.color": INK,
    "axes.labelcolor": INK,
    **{f"axes.spines.{side}": False for side in ("left", "right", "top", "bottom")},
}


def draw_panel(axes, comparisons, measure, names):
    """Bars start at 1x on a logarithmic axis, so a loss points left, as far as an equal gain."""
    height = 0.76 / len(comparisons)
    means, everything = [], [1]
    for i, (target, comparison) in enumerate(comparisons.items()):
        gains = results.gains(comparison, measure)
        by_name = dict(zip(results.case_names(comparison), gains, strict=True))
        values = [by_name[name] for name in names]
        places = [row - 0.38 + (i + 0.5) * height for row in range(len(names))]
        widths = [value - 1 for value in values]
        bars = axes.barh(places, widths, height * 0.9, left=1, color=COLOURS[i], label=target)
        axes.bar_label(bars, [f"{value:.1f}" for value in values], padding=3, fontsize=9)
        means.append(f"{statistics.geometric_mean(gains):.1f}x")
        everything += gains
    axes.set_xscale("log", base=2)
    axes.set_xlim(min(everything) / (1.4 if min(everything) < 1 else 1.03), max(everything) * 1.3)
    axes.xaxis.set_major_locator(LogLocator(base=2))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.axvline(1, color=INK, linewidth=1)
    axes.tick_params(length=0)
    title = f"{results.MEASURES[measure]} speed\nGeometric mean {' and '.join(means)}"
    axes.set_title(title, loc="left", fontsize=11)


def draw(comparisons, file):
    first = next(iter(comparisons.values()))
    ranked = zip(results.gains(first, "run_ms"), results.case_names(first), strict=True)
    names = [name for _, name in sorted(ranked, reverse=True)]
    size = (9, 1.3 + len(names) * (0.08 + 0.14 * len(comparisons)))
    with plt.rc_context(STYLE):
        figure, panels = plt.subplots(1, 2, sharey=True, figsize=size, layout="constrained")
        for axes, measure in zip(panels, results.MEASURES, strict=True):
            draw_panel(axes, comparisons, measure, names)
        panels[0].set_yticks(range(len(names)), names)
        panels[0].set_ylim(len(names) - 0.4, -0.6)
        if len(comparisons) > 1:
            panels[0].legend(loc="lower right", frameon=False)
        figure.supxlabel("The time of the faster of Inductor and XLA, over opkiln's", fontsize=10)
        figure.savefig(file, transparent=True, metadata={"Date": None})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("svg", type=Path)
    args = parser.parse_args()
    comparisons = results.load(args.results).get("peers")
    if not comparisons:
        parser.error(f"{args.results} has no comparison with the peers")
    draw(comparisons, args.svg)


if __name__ == "__main__":
    main()
