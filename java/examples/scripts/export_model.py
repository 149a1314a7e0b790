"""Trains the model that ServingTest serves, and saves it with its outputs for the held-out digits."""

import pathlib

import numpy
import torch
from safetensors.torch import save_file

SOURCES = pathlib.Path(__file__).parent.parent / "src"
PACKAGE = "resources/dev/ferrule/examples"
TRAINING_ROWS = 1347


def main() -> None:
    rows = torch.from_numpy(numpy.loadtxt(SOURCES / "main" / PACKAGE / "digits.csv", delimiter=","))
    pixels, labels = rows[:, :64].float() / 16, rows[:, 64].long()
    torch.manual_seed(1)
    linear, relu = torch.nn.Linear, torch.nn.ReLU
    model = torch.nn.Sequential(linear(64, 130), relu(), linear(130, 33), relu(), linear(33, 10))
    optimizer = torch.optim.Adam(model.parameters(), 3e-3)
    for _ in range(60):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(pixels[:TRAINING_ROWS]), labels[:TRAINING_ROWS]).backward()
        optimizer.step()
    save_file(model.state_dict(), SOURCES / "test" / PACKAGE / "model.safetensors")
    numpy.save(SOURCES / "test" / PACKAGE / "outputs.npy", model(pixels[TRAINING_ROWS:]).detach().numpy())


if __name__ == "__main__":
    main()
