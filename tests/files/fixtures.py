"""Ferrule's file tests against the real libraries. It needs numpy, safetensors and torch.

fixtures.py make           writes the files that the JUnit tests read
fixtures.py check FOLDER   compares them with the copies that FileReadTest wrote to FOLDER,
                           when it ran with FERRULE_TEST_COPIES=FOLDER

Element i of every tensor, counted in row-major order, is 3 * i - 7 cast to its type; a boolean is i % 3 == 0.
"""

import math
import pickle
import sys
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

FOLDER = Path(__file__).parents[2] / "java/ferrule/src/test/resources/dev/ferrule/files"
TYPES = ["bool", "int8", "uint8", "int16", "int32", "int64", "float16", "float32", "float64"]


def values(dtype: str, *shape: int) -> npt.NDArray[Any]:
    index = np.arange(math.prod(shape))
    return (index % 3 == 0 if dtype == "bool" else 3 * index - 7).astype(dtype).reshape(shape)


def tensor(dtype: str, *shape: int) -> torch.Tensor:
    return torch.from_numpy(values(dtype, *shape))


def make_npy() -> None:
    arrays = {name: values(name, 3, 5) for name in TYPES}
    arrays |= {
        f"big-{np.dtype(code).name}": values(code, 3, 5)
        for code in [">i2", ">i4", ">i8", ">f2", ">f4", ">f8"]
    }
    arrays |= {
        "fortran": np.asfortranarray(values("float32", 3, 5)),
        "fortran-cube": np.asfortranarray(values("float32", 2, 3, 5)),
        "scalar": values("float64"),
        "empty": values("float32", 3, 0, 5),
        "refused-complex": values("complex64", 3),
        "refused-uint16": values("uint16", 3),
        "refused-text": np.array(["a", "bc"]),
        "refused-objects": np.array([{}, None]),
        "refused-structured": np.zeros(2, [("größe", "f4"), ("b", "i2")]),
    }
    for name, array in arrays.items():
        np.save(FOLDER / f"{name}.npy", array)
    for major in (2, 3):
        with open(FOLDER / f"version{major}.npy", "wb") as file:
            np.lib.format.write_array(file, values("float32", 3, 5), version=(major, 0))


def make_safetensors() -> None:
    tensors = {name: tensor(name, 3, 5) for name in TYPES}
    tensors |= {
        "bfloat16": tensor("float32", 3, 5).bfloat16(),
        "scalar": tensor("float64"),
        "empty": tensor("float32", 3, 0, 5),
        'größe "重み" 😀': tensor("int32", 2, 3, 5),
    }
    save_file(tensors, FOLDER / "all.safetensors", {"format": "pt", "note": "naïve\n😀"})
    mixed = {"scale": tensor("float32", 3), "weight": tensor("float32", 4).to(torch.float8_e4m3fn)}
    save_file(mixed, FOLDER / "refused-fp8.safetensors")


def make_others() -> None:
    state = {"weight": tensor("float32", 3)}
    torch.save(state, FOLDER / "refused-zip.pt")
    torch.save(state, FOLDER / "refused-legacy.pt", _use_new_zipfile_serialization=False)
    np.savez(FOLDER / "refused.npz", weight=values("float32", 3))
    (FOLDER / "refused.pickle").write_bytes(pickle.dumps([1.0, 2.0]))


def metadata(path: Path) -> dict[str, str]:
    return dict(safe_open(path, "pt").metadata())


def check(copies: Path) -> None:
    originals = [path for path in sorted(FOLDER.iterdir()) if not path.name.startswith("refused")]
    for original in originals:
        copy = copies / original.name
        if original.suffix == ".npy":
            wanted, got = np.load(original), np.load(copy)
            assert got.dtype == wanted.dtype.newbyteorder("<") and np.array_equal(got, wanted), copy
            assert np.isfortran(got) == np.isfortran(wanted), copy
        else:
            torch.testing.assert_close(load_file(copy), load_file(original), rtol=0, atol=0)
            assert metadata(copy) == metadata(original), copy
    print(f"{len(originals)} copies agree")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["make"]:
            make_npy()
            make_safetensors()
            make_others()
        case ["check", folder]:
            check(Path(folder))
        case _:
            sys.exit(__doc__)
