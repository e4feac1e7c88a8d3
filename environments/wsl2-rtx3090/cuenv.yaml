# PyTorch 1.11 on CUDA 11.3 for an RTX 3090 under WSL2.
# The driver comes from Windows: install none inside WSL, and no CUDA toolkit either.
template: torch-1.11-cu113
platforms: [linux-64]
gpus: [rtx3090]
