"""Draws the latest `compare` as an SVG: `python bench/chart.py bench/results.jsonl > chart.svg`."""

import json
import sys
from html import escape
from pathlib import Path

PANELS = {
    "acks_per_s": ("Triggers stored per second", "higher", ""),
    "fires_per_s": ("Requests sent per second in a burst", "higher", ""),
    "lateness_p99_ms": ("Lateness, 99th percentile", "lower", " ms"),
    "idle_pss_mb": ("Memory when idle", "lower", " MB"),
}
_PANEL, _NAME, _BAR, _ROW, _HEAD, _MARGIN = 480, 220, 180, 24, 52, 24

# It brings its own background, because a page's theme need not be the one that an image is told.
_STYLE = """
svg { font: 13px system-ui, -apple-system, "Segoe UI", sans-serif; }
.card { fill: #fff; stroke: #d1d9e0; }
text { fill: #59636e; } .title, text.ours { fill: #1f2328; font-weight: 600; }
.title { font-size: 15px; } .hint { font-size: 12px; }
rect.peer { fill: #afb8c1; } rect.ours { fill: #0969da; }
@media (prefers-color-scheme: dark) {
  .card { fill: #0d1117; stroke: #3d444d; }
  text { fill: #9198a1; } .title, text.ours { fill: #f0f6fc; }
  rect.peer { fill: #59636e; } rect.ours { fill: #4493f8; }
}
"""


def chart(systems):
    panel_height = _HEAD + _ROW * len(systems) + _MARGIN
    width, height = 2 * _PANEL + _MARGIN, 2 * panel_height + _MARGIN // 2
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" '
        f'width="{width}" height="{height}" role="img">',
        f"<title>Benchmark figures of {escape(', '.join(systems))}</title>",
        f"<style>{_STYLE}</style>",
        f'<rect class="card" x=".5" y=".5" width="{width - 1}" height="{height - 1}" rx="8"/>',
    ]
    for place, (figure, panel) in enumerate(PANELS.items()):
        x, y = _MARGIN + place % 2 * _PANEL, _MARGIN + place // 2 * panel_height
        values = {name: own[figure] for name, own in systems.items() if figure in own}
        parts += [f'<g transform="translate({x} {y})">', *_panel(values, *panel), "</g>"]
    return "\n".join([*parts, "</svg>"])


def _panel(values, title, better, unit):
    """Best first, on an axis that starts at zero."""
    yield f'<text class="title" y="12">{title}</text>'
    yield f'<text class="hint" y="30">{better} is better</text>'
    ranked = sorted(values, key=values.get, reverse=better == "higher")
    for row, name in enumerate(ranked):
        kind, y = "ours" if name.startswith("duecall") else "peer", _HEAD + row * _ROW
        length = round(_BAR * values[name] / (max(values.values()) or 1), 1)
        label = f"{values[name]:,.0f}{unit}"
        yield f'<text class="{kind}" y="{y + 5}">{escape(name)}</text>'
        yield f'<rect class="{kind}" x="{_NAME}" y="{y - 8}" width="{length}" height="16" rx="2"/>'
        yield f'<text class="{kind}" x="{_NAME + length + 6:g}" y="{y + 5}">{label}</text>'


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    records = map(json.loads, Path(sys.argv[1]).read_text().splitlines())
    comparisons = [record["figures"] for record in records if record["workload"] == "compare"]
    if not comparisons:
        sys.exit("That file has no figures of `compare`. Run `scripts/bench compare` first.")
    print(chart(comparisons[-1]))
