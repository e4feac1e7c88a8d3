"""Fits a line, on whatever device this machine's variant has."""

import argparse

import torch
from tqdm import trange


def best_device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--steps", type=int, default=100)
    steps = parser.parse_args().steps

    device = best_device()
    model = torch.nn.Linear(1, 1).to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    inputs = torch.linspace(-1, 1, 64, device=device).unsqueeze(1)

    def loss() -> torch.Tensor:
        return torch.nn.functional.mse_loss(model(inputs), 3 * inputs + 2)

    before = loss().item()
    for _ in trange(steps):
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()
    print(f"{device}: the loss went from {before:.4f} to {loss().item():.4f}")


if __name__ == "__main__":
    main()
