"""Draws speed ratios as an SVG bar chart."""

import math

ROW, LEFT, TOP, BARS, RIGHT = 22, 130, 44, 480, 56
INK, BAR, RULE = "#24292f", "#2f6fba", "#d0d7de"


def draw(title: str, speeds: dict[str, float]) -> str:
    """Bars start at 1x on a logarithmic axis, so that twice and half as fast are equally long."""
    low = math.floor(math.log2(min(*speeds.values(), 0.99)))
    high = math.ceil(math.log2(max(*speeds.values(), 1.01)))
    width, bottom = LEFT + BARS + RIGHT, TOP + ROW * len(speeds)

    def x(speed: float) -> float:
        return round(LEFT + BARS * (math.log2(speed) - low) / (high - low), 1)

    def text(at: float, y: float, words: str, anchor: str = "start") -> str:
        return f'<text x="{at:.1f}" y="{y}" text-anchor="{anchor}" fill="{INK}">{words}</text>'

    parts = ['<rect width="100%" height="100%" fill="white"/>', text(12, 24, title)]
    for tick in (2.0**power for power in range(low, high + 1)):
        stroke = INK if tick == 1 else RULE
        parts.append(f'<path d="M{x(tick)} {TOP}V{bottom}" stroke="{stroke}"/>')
        parts.append(text(x(tick), bottom + 16, f"{tick:g}x", "middle"))
    for row, name in enumerate(sorted(speeds, key=speeds.__getitem__, reverse=True)):
        y, (start, end) = TOP + ROW * row, sorted((x(1), x(speeds[name])))
        parts.append(f'<path d="M{start} {y + 11}H{end}" stroke="{BAR}" stroke-width="14"/>')
        parts.append(text(LEFT - 8, y + 15, name, "end"))
        parts.append(text(end + 6, y + 15, f"{speeds[name]:.2f}x"))
    size = f'width="{width}" height="{bottom + 28}"'
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    )
    return "\n".join([opening, *parts, "</svg>\n"])
