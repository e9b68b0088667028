"""The race as an SVG of bars. It brings its own background, so it reads the same on a light page and a dark one."""

from collections.abc import Iterator, Mapping

from benchmarks.cases.race import MEMORY, P50, P99, SPEED
from benchmarks.peers.lineup import PRODUCT
from benchmarks.results import amount

PANELS = {
    SPEED: ("Steps per second", "more is better"),
    MEMORY: ("Peak memory, MB", "less is better"),
    P50: ("Median latency, ms", "at 1,000 events/s; less is better"),
    P99: ("99th percentile latency, ms", "less is better"),
}
MARGIN, PANEL, LABEL, BAR, LINE = 24, 410, 114, 204, 28
STYLE = """
text { font: 14px system-ui, -apple-system, "Segoe UI", Helvetica, Arial, sans-serif; fill: #1f2328 }
.card { fill: #fff; stroke: #d1d9e0 } .strong { font-weight: 600 } .hint { font-size: 12px; fill: #59636e }
.ours { fill: #0969da } .theirs { fill: #9aa4af }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc } .card { fill: #0d1117; stroke: #3d444d } .hint { fill: #9198a1 }
  .ours { fill: #4493f8 } .theirs { fill: #656c76 }
}
"""


def draw(figures: Mapping[str, Mapping[str, float]]) -> str:
    columns = [column for column in PANELS if column in figures[PRODUCT.name]]
    step = 52 + LINE * len(figures)
    width, height = 2 * PANEL + MARGIN, step * ((len(columns) + 1) // 2) + MARGIN
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" role="img">',
        f"<title>The race: {', '.join(figures)}</title><style>{STYLE}</style>",
        f'<rect class="card" x=".5" y=".5" width="{width - 1}" height="{height - 1}" rx="8"/>',
    ]
    for number, column in enumerate(columns):
        parts.append(f'<g transform="translate({MARGIN + number % 2 * PANEL} {MARGIN + number // 2 * step})">')
        parts += [*_panel(column, {name: row[column] for name, row in figures.items() if column in row}), "</g>"]
    return "\n".join([*parts, "</svg>\n"])


def _panel(column: str, values: Mapping[str, float]) -> Iterator[str]:
    title, hint = PANELS[column]
    yield f'<text y="14"><tspan class="strong">{title}</tspan><tspan class="hint" dx="8">{hint}</tspan></text>'
    for number, (name, value) in enumerate(values.items()):
        top, length = 30 + number * LINE, max(1, round(BAR * value / max(values.values())))
        bar, weight = ("ours", ' class="strong"') if name == PRODUCT.name else ("theirs", "")
        yield f'<text{weight} y="{top + 15}">{name}</text>'
        yield f'<rect class="{bar}" x="{LABEL}" y="{top}" width="{length}" height="20" rx="3"/>'
        yield f'<text{weight} x="{LABEL + length + 8}" y="{top + 15}">{amount(value)}</text>'
