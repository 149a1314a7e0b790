"""Times PyTorch, with TF32 off, on the work of the table's headline rows.

A figure includes the wait for the GPU. The arguments are regular expressions that pick rows.
"""

import re
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial

import torch

GPU = torch.device("cuda")

# One way of doing a row's work.
Way = Callable[[], object]


def random(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    return torch.rand(shape, dtype=dtype, device=GPU).sub_(0.5)


def waited(call: Way) -> Way:
    def run() -> None:
        call()
        torch.cuda.synchronize()

    return run


def gemm(m: int, n: int, k: int) -> list[Way]:
    a, b, c = random(m, k), random(k, n), random(m, n)
    return [waited(lambda: torch.mm(a, b, out=c))]


def linear(m: int, n: int, k: int) -> list[Way]:
    x, weights, bias = random(m, k), random(n, k), random(n)
    return [
        waited(lambda: torch.nn.functional.linear(x, weights, bias).relu_()),
        waited(lambda: torch._addmm_activation(bias, x, weights.T)),
    ]


def gram(rows: int, columns: int) -> list[Way]:
    x = random(rows, columns)
    return [waited(lambda: x.T @ x)]


def heap(n: int, dtype: torch.dtype) -> list[Way]:
    a, b, c = (random(n, n, dtype=dtype).cpu() for _ in range(3))
    pinned = [tensor.pin_memory() for tensor in (a, b, c)]

    def through_pinned() -> None:
        x, y = (stage.copy_(host).to(GPU, non_blocking=True) for stage, host in zip(pinned, (a, b)))
        c.copy_(pinned[2].copy_(x @ y))

    return [lambda: c.copy_(a.to(GPU) @ b.to(GPU)), through_pinned]


def batched(n: int) -> list[Way]:
    a, b, c = (random((64 << 20) // (n * n), n, n) for _ in range(3))
    return [waited(lambda: torch.bmm(a, b, out=c))]


def reduction(call: Callable[[torch.Tensor, torch.Tensor], torch.Tensor]) -> list[Way]:
    x, y = random(1024), random(1024)
    return [lambda: call(x, y).item()]


def mlp(batch: int) -> list[Way]:
    widths = [784, 512, 256, 10]
    layers = [(random(outputs, inputs).T, random(outputs)) for inputs, outputs in zip(widths, widths[1:])]
    pixels, scores = random(batch, widths[0]).cpu(), random(batch, widths[-1]).cpu()
    pinned = pixels.pin_memory()

    def forward(x: torch.Tensor) -> None:
        for weights, bias in layers[:-1]:
            x = torch._addmm_activation(bias, x, weights)
        scores.copy_(torch.addmm(layers[-1][1], x, layers[-1][0]))

    return [
        lambda: forward(pixels.to(GPU)),
        lambda: forward(pinned.copy_(pixels).to(GPU, non_blocking=True)),
    ]


# A row's name, and what makes its ways.
ROWS: list[tuple[str, Callable[[], list[Way]]]] = [
    *((f"gemm FLOAT32 {n}", partial(gemm, n, n, n)) for n in (1024, 2048, 4096, 8192)),
    ("gemm FLOAT32 16384x3072x768", partial(gemm, 16384, 3072, 768)),
    ("gemm FLOAT32 3000x5000x1111", partial(gemm, 3000, 5000, 1111)),
    ("linear FLOAT32 16384x3072x768 RELU", partial(linear, 16384, 3072, 768)),
    *((f"syrk FLOAT32 1000000x{n}, as a whole product", partial(gram, 1_000_000, n)) for n in (256, 1024)),
    *((f"heap gemm FLOAT32 {n}", partial(heap, n, torch.float32)) for n in (256, 4096)),
    *((f"heap gemm FLOAT64 {n}", partial(heap, n, torch.float64)) for n in (256, 4096)),
    *((f"batched gemm FLOAT32 {n}x{n}", partial(batched, n)) for n in (4, 8, 16, 32)),
    ("blas dot 1024", partial(reduction, torch.dot)),
    ("blas nrm2 1024", partial(reduction, lambda x, _: torch.linalg.vector_norm(x))),
    ("blas asum 1024", partial(reduction, lambda x, _: torch.linalg.vector_norm(x, 1))),
    ("blas iamax 1024", partial(reduction, lambda x, _: x.abs().argmax())),
    *((f"mlp, batch {batch}", partial(mlp, batch)) for batch in (1, 32, 16384)),
]


def median_seconds(call: Way) -> float:
    call()
    times: list[float] = []
    first = time.perf_counter()
    while len(times) < 5 or time.perf_counter() - first < 0.2:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main() -> None:
    torch.set_float32_matmul_precision("highest")
    torch.set_grad_enabled(False)
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n\n| Work | PyTorch |\n|---|--:|")
    for name, ways in ROWS:
        if re.search("|".join(sys.argv[1:]), name, re.IGNORECASE):
            seconds = min(map(median_seconds, ways()))
            figure = f"{seconds * 1e6:.2f} us" if seconds < 1e-3 else f"{seconds * 1e3:.2f} ms"
            print(f"| {name} | {figure} |", flush=True)


if __name__ == "__main__":
    main()
