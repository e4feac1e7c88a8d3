# Where the makers of torch extensions publish wheels. Compiled by a model in December 2026 from their
# install pages and release scripts; no address here was fetched. docs/toolchain.md explains the keys.
- maker: pyg
  base: https://data.pyg.org/whl/
  packages: [torch-scatter, torch-sparse, torch-cluster, torch-spline-conv, pyg-lib]
  pages: ["torch-{torch}%2Bcu{cuda}.html", "torch-{series}.0%2Bcu{cuda}.html"]
- maker: openmmlab
  base: https://download.openmmlab.com/mmcv/dist/
  packages: [mmcv, mmcv-full]
  pages: ["cu{cuda}/torch{series}.0/index.html", "cu{cuda}/torch{series}/index.html"]
- maker: detectron2
  base: https://dl.fbaipublicfiles.com/detectron2/wheels/
  packages: [detectron2]
  pages: ["cu{cuda}/torch{series}/index.html"]
- maker: flash-attention
  base: https://github.com/Dao-AILab/flash-attention/releases/download/
  packages: [flash-attn]
  files: &releases
    - "v{version}/{name}-{version}%2Bcu{tag}torch{series}cxx11abi{abi}-{python}-{python_abi}-linux_x86_64.whl"
  # Each builds once for a major version of CUDA, and has changed what it calls that build.
  tags: {11: ["118"], 12: ["123", "122"]}
  # Reported to need symbols of the new C++ ABI, though named for the old.
  old-abi-before: 2.8.0
- maker: mamba
  base: https://github.com/state-spaces/mamba/releases/download/
  packages: [mamba-ssm]
  files: *releases
  tags: {11: ["118"], 12: ["122"]}
  old-abi-before: 2.2.5
- maker: causal-conv1d
  base: https://github.com/Dao-AILab/causal-conv1d/releases/download/
  packages: [causal-conv1d]
  files: *releases
  tags: {11: ["118"], 12: ["122"]}
  old-abi-before: 1.5.1
