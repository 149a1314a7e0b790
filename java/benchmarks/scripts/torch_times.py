"""Times PyTorch, eager and with TF32 off, on the work of some of the table's rows.

Usage: torch_times.py FOLDER-OF-FILES ROW...

For each row that it knows, it prints the name, a tab, and the quickest way's nanoseconds, with the wait.
"""

import pathlib
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import pairwise

import torch
from safetensors.torch import load_file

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
    """PyTorch has no syrk, so it makes the whole product."""
    x = random(rows, columns)
    return [waited(lambda: x.T @ x)]


def heap(n: int, dtype: torch.dtype) -> list[Way]:
    a, b, c = (random(n, n, dtype=dtype).cpu() for _ in range(3))
    pinned = [tensor.pin_memory() for tensor in (a, b, c)]

    def through_pinned() -> None:
        x, y = (
            stage.copy_(host).to(GPU, non_blocking=True)
            for stage, host in zip(pinned[:2], (a, b), strict=True)
        )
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
    layers = [(random(outputs, inputs).T, random(outputs)) for inputs, outputs in pairwise(widths)]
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


def search(count: int) -> list[Way]:
    embeddings = torch.randn(5_000_000, 384, dtype=torch.float16, device=GPU)
    queries = random(count, 384).cpu()

    def in_chunks(size: int) -> object:
        rounded = queries.half().to(GPU)
        best = [
            torch.mm(rounded, part.T, out_dtype=torch.float32).topk(10) for part in embeddings.split(size)
        ]
        if len(best) == 1:
            return best[0].values.cpu(), best[0].indices.cpu()
        values, columns = torch.cat([top.values for top in best], 1).topk(10)
        rows = torch.cat([top.indices for top in best], 1).gather(1, columns) + columns // 10 * size
        return values.cpu(), rows.cpu()

    return [partial(in_chunks, size) for size in (len(embeddings), 1 << 19)]


def perceptron() -> torch.nn.Module:
    layer, relu = torch.nn.Linear, torch.nn.ReLU
    return torch.nn.Sequential(layer(784, 512), relu(), layer(512, 256), relu(), layer(256, 10)).to(GPU)


def serving() -> list[Way]:
    model, sample = perceptron(), random(1, 784).cpu()
    model.load_state_dict(load_file(pathlib.Path(sys.argv[1], "mlp.safetensors")))
    return [lambda: model(sample.to(GPU)).cpu(), *mlp(1)]


def training() -> list[Way]:
    model, samples = perceptron(), random(60_000, 784)
    classes, rows = (torch.randint(limit, (60_000,), device=GPU) for limit in (10, 60_000))
    optimizer = torch.optim.Adam(model.parameters(), 1e-3, fused=True)

    def step() -> object:
        with torch.enable_grad():
            chosen = rows[:256]
            loss = torch.nn.functional.cross_entropy(model(samples[chosen]), classes[chosen])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            return loss.item()

    return [step]


def loading() -> list[Way]:
    return [waited(partial(load_file, pathlib.Path(sys.argv[1], "model.safetensors"), device="cuda"))]


# A row's name, and what makes its ways.
ROWS: list[tuple[str, Callable[[], list[Way]]]] = [
    *((f"gemm FLOAT32 {n}", partial(gemm, n, n, n)) for n in (1024, 2048, 4096, 8192)),
    ("gemm FLOAT32 16384x3072x768", partial(gemm, 16384, 3072, 768)),
    ("gemm FLOAT32 3000x5000x1111", partial(gemm, 3000, 5000, 1111)),
    ("linear FLOAT32 16384x3072x768 RELU", partial(linear, 16384, 3072, 768)),
    *((f"syrk FLOAT32 1000000x{n}", partial(gram, 1_000_000, n)) for n in (256, 1024)),
    *((f"heap gemm FLOAT32 {n}", partial(heap, n, torch.float32)) for n in (256, 4096)),
    *((f"heap gemm FLOAT64 {n}", partial(heap, n, torch.float64)) for n in (256, 4096)),
    *((f"batched gemm FLOAT32 {n}x{n}", partial(batched, n)) for n in (4, 8, 16, 32)),
    ("blas dot 1024", partial(reduction, torch.dot)),
    ("blas nrm2 1024", partial(reduction, lambda x, _: torch.linalg.vector_norm(x))),
    ("blas asum 1024", partial(reduction, lambda x, _: torch.linalg.vector_norm(x, 1))),
    ("blas iamax 1024", partial(reduction, lambda x, _: x.abs().argmax())),
    *((f"mlp, batch {batch}", partial(mlp, batch)) for batch in (1, 32, 16384)),
    ("search 5000000x384, 1 query", partial(search, 1)),
    ("search 5000000x384, 256 queries", partial(search, 256)),
    ("serving, batch 1", serving),
    ("training step, batch 256", training),
    ("load safetensors 4 GB", loading),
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
    for name, ways in ROWS:
        if name in sys.argv[2:]:
            print(name, 1e9 * min(map(median_seconds, ways())), sep="\t", flush=True)


if __name__ == "__main__":
    main()
