"""Draws the README's picture."""

WIDTH, LEFT, LONGEST_BAR, ROW = 720, 240, 340, 17
OURS, OTHERS = "#4353d9", "#9aa1b1"


def bars(steps):
    """`steps` leads from a step to each way of running it, and that to milliseconds. Each step has its own scale."""
    parts, y = [], 44
    for step, times in steps.items():
        parts.append(f'<text x="16" y="{y + 12}" font-weight="bold">{step}</text>')
        for way in sorted(times, key=lambda way: way == "Slotrun"):
            length, share = LONGEST_BAR * times[way] / max(times.values()), times[way] / times["bare Python"]
            weight = ' font-weight="bold"' if way == "Slotrun" else ""
            parts += [
                f'<text x="{LEFT - 8}" y="{y + 12}" text-anchor="end"{weight}>{way}</text>',
                f'<rect x="{LEFT}" y="{y + 1}" width="{length:.0f}" height="14" fill="{OURS if weight else OTHERS}"/>',
                f'<text x="{LEFT + length + 6:.0f}" y="{y + 12}"{weight}>{times[way]:.0f} ms, {share:.2f} x</text>',
            ]
            y += ROW
        y += 12
    title = "Median time of a step that has run before"
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y}" font-family="sans-serif" '
            'font-size="12" role="img">',
            f'<title>{title}</title><rect width="{WIDTH}" height="{y}" fill="#fff"/>',
            f'<text x="16" y="26" font-size="15" font-weight="bold">{title}</text>',
            *parts,
            "</svg>\n",
        ]
    )
