# TensorFlow, JAX and bare CUDA. docs/templates.md explains the keys.
# Compiled by a model in December 2026 from the projects' install pages and their files on PyPI.

tensorflow:
  - {series: "1.15", patches: [0, 2, 3, 4, 5], date: 2019-10-16, pythons: 3.6-3.7, cuda: "10.0", cudnn: "7.6", package: tensorflow-gpu, windows: true, sm: [35, 52, 60, 70], bounds: [numpy<1.19, protobuf<3.21, h5py<3]}
  - {series: "2.0", patches: [0, 1, 2, 3, 4], date: 2019-09-30, pythons: 3.6-3.7, cuda: "10.0", cudnn: "7.6", package: tensorflow-gpu, windows: true, sm: [35, 52, 60, 70], bounds: [numpy<1.19, protobuf<3.21, h5py<3]}
  - {series: "2.1", patches: [0, 1, 2, 3, 4], date: 2020-01-08, pythons: 3.6-3.7, cuda: "10.1", cudnn: "7.6", windows: true, sm: [35, 52, 60, 70], bounds: [numpy<1.19, protobuf<3.21, h5py<3]}
  - {series: "2.2", patches: [0, 1, 2, 3], date: 2020-05-07, pythons: 3.6-3.8, cuda: "10.1", cudnn: "7.6", windows: true, sm: [35, 52, 60, 70], bounds: [numpy<1.19, protobuf<3.21]}
  - {series: "2.3", patches: [0, 1, 2, 3, 4], date: 2020-07-27, pythons: 3.6-3.8, cuda: "10.1", cudnn: "7.6", windows: true, sm: [35, 52, 60, 70], bounds: [protobuf<3.21]}
  - {series: "2.4", patches: [0, 1, 2, 3, 4], date: 2020-12-14, pythons: 3.6-3.8, cuda: "11.0", cudnn: "8.0", windows: true, sm: [35, 50, 60, 70, 75, 80], bounds: [protobuf<3.21]}
  - {series: "2.5", patches: [0, 1, 2, 3], date: 2021-05-13, pythons: 3.7-3.9, cuda: "11.2", cudnn: "8.1", windows: true, sm: [35, 50, 60, 70, 75, 80], bounds: [protobuf<3.21]}
  - {series: "2.6", patches: [0, 1, 2, 3, 4, 5], date: 2021-08-11, pythons: 3.7-3.9, cuda: "11.2", cudnn: "8.1", windows: true, sm: [35, 50, 60, 70, 75, 80], bounds: [protobuf<3.21, keras<2.7]}
  - {series: "2.7", patches: [0, 1, 2, 3, 4], date: 2021-11-04, pythons: 3.7-3.9, cuda: "11.2", cudnn: "8.1", windows: true, sm: [35, 50, 60, 70, 75, 80], bounds: [numpy<1.24, protobuf<3.21]}
  - {series: "2.8", patches: [0, 1, 2, 3, 4], date: 2022-02-02, pythons: 3.7-3.10, cuda: "11.2", cudnn: "8.1", windows: true, sm: [35, 50, 60, 70, 75, 80], bounds: [numpy<1.24, protobuf<3.21]}
  - {series: "2.9", patches: [0, 1, 2, 3], date: 2022-05-16, pythons: 3.7-3.10, cuda: "11.2", cudnn: "8.1", windows: true, sm: [35, 50, 60, 70, 75, 80], bounds: [numpy<2, protobuf<3.21]}
  - {series: "2.10", patches: [0, 1], date: 2022-09-06, pythons: 3.7-3.10, cuda: "11.2", cudnn: "8.1", windows: true, sm: [35, 50, 60, 70, 75, 80], bounds: [numpy<2]}
  - {series: "2.11", patches: [0, 1], date: 2022-11-18, pythons: 3.8-3.10, cuda: "11.2", cudnn: "8.1", sm: [35, 50, 60, 70, 75, 80], bounds: [numpy<2]}
  - {series: "2.12", patches: [0, 1], date: 2023-03-22, pythons: 3.8-3.11, cuda: "11.8", cudnn: "8.6", sm: [35, 50, 60, 70, 75, 80]}
  - {series: "2.13", patches: [0, 1], date: 2023-07-05, pythons: 3.8-3.11, cuda: "11.8", cudnn: "8.6", sm: [35, 50, 60, 70, 75, 80]}
  - {series: "2.14", patches: [0, 1], date: 2023-09-26, pythons: 3.9-3.11, cuda: "11.8", cudnn: "8.7", sm: [35, 50, 60, 70, 75, 80], bounds: [numpy<2]}
  - {series: "2.15", patches: [0, 1], date: 2023-11-14, pythons: 3.9-3.11, cuda: "12.2", cudnn: "8.9", sm: [50, 60, 70, 75, 80]}
  - {series: "2.16", patches: [1, 2], date: 2024-03-09, pythons: 3.9-3.12, cuda: "12.3", cudnn: "8.9", sm: [50, 60, 70, 80, 90]}
  - {series: "2.17", patches: [0, 1], date: 2024-07-11, pythons: 3.9-3.12, cuda: "12.3", cudnn: "8.9", sm: [60, 70, 80, 89, 90]}
  - {series: "2.18", patches: [0, 1], date: 2024-10-25, pythons: 3.9-3.12, cuda: "12.5", cudnn: "9.3", sm: [60, 70, 80, 89, 90]}
  - {series: "2.19", patches: [0, 1], date: 2025-03-12, pythons: 3.9-3.12, cuda: "12.5", cudnn: "9.3", sm: [60, 70, 80, 89, 90]}
  - {series: "2.20", patches: [0], date: 2025-08-13, pythons: 3.9-3.13, cuda: "12.5", cudnn: "9.3", sm: [60, 70, 80, 89, 90]}
  - {series: "2.21", patches: [0], date: 2026-03-06, pythons: 3.10-3.13, cuda: "12.5", cudnn: "9.3", sm: [60, 70, 80, 89, 90]}
  - {series: "2.22", patches: [0], date: 2026-11-30, pythons: 3.10-3.14, cuda: "12.5", cudnn: "9.3", sm: [60, 70, 80, 89, 90]}

# From 0.4.26 on, JAX's CUDA plugin is on PyPI. It takes the newest runtime of its major version.
jax:
  - {series: "0.4", patches: [26, 27, 28, 29, 30, 31, 33, 34, 35, 36, 38], date: 2024-04-03, pythons: 3.10-3.12, cuda: "12.9"}
  - {series: "0.5", patches: [0, 1, 3], date: 2025-01-17, pythons: 3.10-3.13, cuda: "12.9"}
  - {series: "0.6", patches: [0, 1, 2], date: 2025-04-17, pythons: 3.10-3.13, cuda: "12.9"}
  - {series: "0.7", patches: [2], date: 2025-09-16, pythons: 3.11-3.13, cuda: "13.0"}
  - {series: "0.7", patches: [0, 1, 2], date: 2025-07-22, pythons: 3.11-3.13, cuda: "12.9"}
  - {series: "0.8", patches: [0, 1, 2, 3], date: 2025-10-15, pythons: 3.11-3.14, cuda: "13.0"}
  - {series: "0.8", patches: [0, 1, 2, 3], date: 2025-10-15, pythons: 3.11-3.14, cuda: "12.9"}
  - {series: "0.9", patches: [0, 1, 2], date: 2026-01-20, pythons: 3.11-3.14, cuda: "13.0"}
  - {series: "0.9", patches: [0, 1, 2], date: 2026-01-20, pythons: 3.11-3.14, cuda: "12.9"}
  - {series: "0.10", patches: [0, 1, 2], date: 2026-04-16, pythons: 3.11-3.14, cuda: "13.0"}
  - {series: "0.10", patches: [0, 1, 2], date: 2026-04-16, pythons: 3.11-3.14, cuda: "12.9"}
  - {series: "0.11", patches: [0, 1, 2], date: 2026-07-16, pythons: 3.12-3.14, cuda: "13.0"}
  - {series: "0.11", patches: [0, 1, 2], date: 2026-07-16, pythons: 3.12-3.14, cuda: "12.9"}
  - {series: "0.12", patches: [0, 1], date: 2026-10-19, pythons: 3.12-3.14, cuda: "13.0"}
  - {series: "0.12", patches: [0, 1], date: 2026-10-19, pythons: 3.12-3.14, cuda: "12.9"}

cuda: ["9.2", "10.0", "10.1", "10.2", "11.0", "11.1", "11.2", "11.3", "11.5", "11.6", "11.7", "11.8", "12.0", "12.1", "12.2", "12.4", "12.6", "12.8", "12.9", "13.1", "13.2"]
