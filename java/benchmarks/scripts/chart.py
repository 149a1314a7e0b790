"""Draws docs/speed.svg from the table in docs/benchmarks.md."""

import pathlib

DOCS = pathlib.Path(__file__).parents[3] / "docs"
SIZES = ["1024", "2048", "4096", "8192", "16384x3072x768", "3000x5000x1111"]
SIDES = [("Ferrule", "#1b6ca8"), ("cuBLAS", "#a0a0a0")]
UNITS = {"us": 1e-6, "ms": 1e-3}
LEFT, TOP, BAR, PITCH, SCALE = 130, 44, 16, 44, 2.2


def teraflops(size: str) -> list[float]:
    """Each side's rate, from the first row of that name."""
    lines = (DOCS / "benchmarks.md").read_text().splitlines()
    cells = next(line for line in lines if line.startswith(f"| gemm FLOAT32 {size} |")).split("|")[2:4]
    m, n, k = map(int, size.split("x") if "x" in size else [size] * 3)
    return [2e-12 * m * n * k / float(time) / UNITS[unit] for time, unit in map(str.split, cells)]


def main() -> None:
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="660" height="{TOP + PITCH * len(SIZES)}"'
        ' font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{LEFT}" y="24" font-weight="bold">FLOAT32 gemm through Java on an H100, in TFLOP/s</text>',
    ]
    for row, size in enumerate(SIZES):
        top = TOP + row * PITCH
        parts.append(f'<text x="{LEFT - 8}" y="{top + BAR + 4}" text-anchor="end">{size}</text>')
        for side, ((name, colour), rate) in enumerate(zip(SIDES, teraflops(size), strict=True)):
            y, width = top + side * BAR, round(rate * SCALE)
            parts.append(f'<rect x="{LEFT}" y="{y}" width="{width}" height="{BAR - 1}" fill="{colour}"/>')
            parts.append(f'<text x="{LEFT + width + 6}" y="{y + 12}">{name} {rate:.0f}</text>')
    (DOCS / "speed.svg").write_text("\n".join([*parts, "</svg>\n"]))


if __name__ == "__main__":
    main()
