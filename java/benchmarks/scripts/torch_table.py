"""Times PyTorch, with TF32 off, on the work of the table's headline rows. A figure includes the wait for the GPU.

The arguments are regular expressions that pick rows.
"""

import re
import statistics
import sys
import time

import torch

GPU = torch.device("cuda")


def random(*shape, dtype=torch.float32):
    return torch.rand(shape, dtype=dtype, device=GPU).sub_(0.5)


def waited(call):
    def run():
        call()
        torch.cuda.synchronize()

    return run


def gemm(m, n, k):
    a, b, c = random(m, k), random(k, n), random(m, n)
    return [waited(lambda: torch.mm(a, b, out=c))]


def linear(m, n, k):
    x, weights, bias = random(m, k), random(n, k), random(n)
    return [
        waited(lambda: torch.nn.functional.linear(x, weights, bias).relu_()),
        waited(lambda: torch._addmm_activation(bias, x, weights.T)),
    ]


def gram(rows, columns):
    x = random(rows, columns)
    return [waited(lambda: x.T @ x)]


def heap(n, dtype):
    a, b, c = (random(n, n, dtype=dtype).cpu() for _ in range(3))
    pinned = [tensor.pin_memory() for tensor in (a, b, c)]

    def through_pinned():
        x, y = (stage.copy_(host).to(GPU, non_blocking=True) for stage, host in zip(pinned, (a, b)))
        c.copy_(pinned[2].copy_(x @ y))

    return [lambda: c.copy_(a.to(GPU) @ b.to(GPU)), through_pinned]


def batched(n):
    a, b, c = (random((64 << 20) // (n * n), n, n) for _ in range(3))
    return [waited(lambda: torch.bmm(a, b, out=c))]


def reduction(call):
    x, y = random(1024), random(1024)
    return [lambda: call(x, y).item()]


def mlp(batch):
    widths = [784, 512, 256, 10]
    layers = [(random(outputs, inputs).T, random(outputs)) for inputs, outputs in zip(widths, widths[1:])]
    pixels, scores = random(batch, widths[0]).cpu(), random(batch, widths[-1]).cpu()
    pinned = pixels.pin_memory()

    def forward(x):
        for weights, bias in layers[:-1]:
            x = torch._addmm_activation(bias, x, weights)
        scores.copy_(torch.addmm(layers[-1][1], x, layers[-1][0]))

    return [
        lambda: forward(pixels.to(GPU)),
        lambda: forward(pinned.copy_(pixels).to(GPU, non_blocking=True)),
    ]


# A row's name, what makes its ways of doing the work, and that function's arguments.
ROWS = [
    *((f"gemm FLOAT32 {n}", gemm, n, n, n) for n in (1024, 2048, 4096, 8192)),
    ("gemm FLOAT32 16384x3072x768", gemm, 16384, 3072, 768),
    ("gemm FLOAT32 3000x5000x1111", gemm, 3000, 5000, 1111),
    ("linear FLOAT32 16384x3072x768 RELU", linear, 16384, 3072, 768),
    *((f"syrk FLOAT32 1000000x{n}, as a whole product", gram, 1_000_000, n) for n in (256, 1024)),
    *((f"heap gemm FLOAT32 {n}", heap, n, torch.float32) for n in (256, 4096)),
    *((f"heap gemm FLOAT64 {n}", heap, n, torch.float64) for n in (256, 4096)),
    *((f"batched gemm FLOAT32 {n}x{n}", batched, n) for n in (4, 8, 16, 32)),
    ("blas dot 1024", reduction, torch.dot),
    ("blas nrm2 1024", reduction, lambda x, _: torch.linalg.vector_norm(x)),
    ("blas asum 1024", reduction, lambda x, _: torch.linalg.vector_norm(x, 1)),
    ("blas iamax 1024", reduction, lambda x, _: x.abs().argmax()),
    *((f"mlp, batch {batch}", mlp, batch) for batch in (1, 32, 16384)),
]


def median_seconds(call):
    call()
    times, first = [], time.perf_counter()
    while len(times) < 5 or time.perf_counter() - first < 0.2:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main():
    torch.set_float32_matmul_precision("highest")
    torch.set_grad_enabled(False)
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n\n| Work | PyTorch |\n|---|--:|")
    for name, ways, *arguments in ROWS:
        if re.search("|".join(sys.argv[1:]), name, re.IGNORECASE):
            seconds = min(map(median_seconds, ways(*arguments)))
            figure = f"{seconds * 1e6:.2f} us" if seconds < 1e-3 else f"{seconds * 1e3:.2f} ms"
            print(f"| {name} | {figure} |", flush=True)


if __name__ == "__main__":
    main()
