name: test
on: [push, pull_request]
permissions:
  contents: read
env:
  CONDA_ALLOWLIST_CHANNELS: conda-forge
  CUENV_TORCH_INDEX: "off"
jobs:
  linux:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: rustup default 1.95.0
      - run: cargo test --locked
  windows:
    runs-on: windows-latest
    env:
      # The machine is thrown away, so the simulated driver may go into System32.
      CUENV_TEST_INSTALL_DRIVER: "1"
    steps:
      - uses: actions/checkout@v4
      - run: rustup default 1.95.0
      - run: cargo test --locked --lib
      - run: cargo test --locked --test windows -- --ignored
  macos:
    runs-on: macos-latest
    steps:
      - uses: actions/checkout@v4
      - run: rustup default 1.95.0
      - run: cargo build --locked
      - name: Plan and lock for Linux, and run a CPU build
        run: |
          cuenv=$PWD/target/debug/cuenv
          cd "$(mktemp -d)"
          "$cuenv" plan torch14 --gpu "RTX 2080"
          "$cuenv" init --template torch14
          "$cuenv" lock
          "$cuenv" create torch14 2>&1 | grep "macOS has no CUDA"
          "$cuenv" create torch-2.8-cpu
      - run: cargo test --locked --lib uses
