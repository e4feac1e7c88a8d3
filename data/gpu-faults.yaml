# Builds that have code for a GPU, and fail on it all the same.
# Compiled by a model in December 2026 from NVIDIA's support matrices and the public reports that each row names.

# These frameworks leave cuDNN open, so a solve takes its newest release.
newest-cudnn: {version: "9.29", taken-by: ["jax>=0.4.29", "tensorflow>=2.20"]}

# `when` has ranges that must all hold, of a framework, of `cuda`, and of `cudnn` or `cublas`.
# `sm` is the first and last architecture that is hit, and `model` narrows that to one card.
# With `is-partial`, most code runs. `bound` is a requirement on PyPI that avoids the fault.
faults:
  # jax-ml/jax#30671
  - {when: ["cudnn>=9.11", "cuda<13"], sm: [50, 72], code: gpu-too-old, bound: "nvidia-cudnn-cu12<9.11",
     says: "cuDNN 9.11 and later have dropped it, so convolutions fail"}
  # pytorch/pytorch#18620
  - {when: ["torch", "cuda<9.2"], sm: [75, 75], code: gpu-too-new,
     says: "the cuBLAS and cuDNN of this CUDA fail on Turing"}
  # pytorch/pytorch#53336
  - {when: ["torch>=1.8,<1.8.1", "cuda<11"], route: wheels, sm: [75, 75], code: gpu-too-new,
     says: "this wheel's cuBLAS was built without it, so matrix products fail"}
  # cantinilab/stories#5
  - {when: ["jax<0.4.30"], sm: [100, 121], code: gpu-too-new,
     says: "the compiler in this JAX predates Blackwell"}
  # google-deepmind/alphafold3#394
  - {when: ["jax>=0.4.30,<0.5"], sm: [100, 121], code: library-gpu-fault, is-partial: true,
     says: "this JAX predates Blackwell, and some of its kernels do not compile"}
  # tensorflow/tensorflow#101746
  - {when: ["tensorflow>=2.16,<2.21"], sm: [120, 121], code: gpu-too-new,
     says: "the driver refuses this TensorFlow's PTX for it"}
  # pytorch/pytorch#89556
  - {when: ["cuda>=11.1,<11.8"], sm: [89, 89], code: library-gpu-fault, is-partial: true,
     says: "cuFFT before CUDA 11.8 can fail on it with CUFFT_INTERNAL_ERROR"}
  # pytorch/pytorch#133548
  - {when: ["cublas>=12.1,<12.4"], sm: [90, 90], model: H20, code: library-gpu-fault, is-partial: true,
     says: "this cuBLAS can kill the process with SIGFPE in half-precision matrix products"}
