name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  build:
    strategy:
      matrix:
        include:
          # glibc 2.17, as on CentOS 7. Not musl: a static binary cannot load the driver.
          - {os: ubuntu-latest, name: cuenv-linux-x86_64, manylinux: "2014", flags: ""}
          - {os: ubuntu-24.04-arm, name: cuenv-linux-aarch64, manylinux: "2014", flags: ""}
          - {os: macos-latest, name: cuenv-macos-arm64, manylinux: auto, flags: ""}
          # The C runtime is linked in, so that cuenv starts where it has to report that runtime missing.
          - {os: windows-latest, name: cuenv-windows-x86_64.exe, manylinux: auto, flags: -C target-feature=+crt-static}
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - uses: PyO3/maturin-action@v1
        env:
          RUSTFLAGS: ${{ matrix.flags }}
        with:
          rust-toolchain: 1.95.0
          manylinux: ${{ matrix.manylinux }}
          args: --release --out dist
      - name: Take the program out of the wheel, and start it
        shell: bash
        run: |
          mkdir release
          cp dist/*.whl release
          python -m zipfile -e dist/*.whl wheel
          install wheel/*.data/scripts/cuenv* "release/${{ matrix.name }}"
          "release/${{ matrix.name }}" plan torch14 --gpu "RTX 2080"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.name }}
          path: release
  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum cuenv* > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --generate-notes cuenv* SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
