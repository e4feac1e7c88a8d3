# A current PyTorch. CUDA 13 needs driver 580 and a Turing GPU or newer; `cuenv plan` checks yours.
template: torch-2.16-cu132
dependencies:
  - pip:
      - transformers
variables:
  OMP_NUM_THREADS: "4"
