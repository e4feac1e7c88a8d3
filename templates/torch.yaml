# Every official PyTorch GPU build. docs/templates.md explains the keys.
# Compiled by a model in December 2026 from PyTorch's install pages, build scripts and wheel lists.

# Bounds for the releases in a range: what has rotted since, and what is tied to one release.
bounds:
  # MKL 2024.1 dropped iJIT_NotifyEvent, which the pytorch channel's builds use.
  - {before: 2.6.0, route: channels, conda: ["mkl <2024.1"]}
  # Built for NumPy 1.
  - {before: 2.3.0, conda: ["numpy <2"], pip: ["numpy<2"]}
  - {before: 2.4.1, platform: win-64, conda: ["numpy <2"], pip: ["numpy<2"]}
  # torch.utils.cpp_extension takes `packaging` from pkg_resources.
  - {before: 2.3.0, conda: ["setuptools <70"], pip: ["setuptools<70"]}
  # torch.utils.tensorboard counts on setuptools to import distutils.version.
  - {before: 1.11.0, conda: ["setuptools <=59.5.0"], pip: ["setuptools<=59.5.0"]}
  # torchvision before 0.5 imports PILLOW_VERSION.
  - {before: 1.4.0, conda: ["pillow <7"], pip: ["pillow<7"]}
  # torch on PyPI pins triton; conda's builds are seen without their requirements, so the pin is restated.
  - {from: 2.0.0, before: 2.1.0, route: channels, pip: ["triton==2.0.*"]}
  - {from: 2.1.0, before: 2.2.0, route: channels, pip: ["triton==2.1.*"]}
  - {from: 2.2.0, before: 2.3.0, route: channels, pip: ["triton==2.2.*"]}
  - {from: 2.3.0, before: 2.4.0, route: channels, pip: ["triton==2.3.*"]}
  - {from: 2.4.0, before: 2.5.0, route: channels, pip: ["triton==3.0.*"]}
  - {from: 2.5.0, before: 2.6.0, route: channels, pip: ["triton==3.1.*"]}
  # torchcodec names no torch. Until 0.11 it is compiled against one, and none is for a torch before 2.4.
  - {before: 2.4.0, pip: ["torchcodec<0"]}
  - {from: 2.4.0, before: 2.5.0, pip: ["torchcodec>=0.0.3,<0.1"]}
  - {from: 2.5.0, before: 2.6.0, pip: ["torchcodec==0.1.*"]}
  - {from: 2.6.0, before: 2.7.0, pip: ["torchcodec==0.2.*"]}
  - {from: 2.7.0, before: 2.8.0, pip: ["torchcodec>=0.3,<0.6"]}
  - {from: 2.8.0, before: 2.9.0, pip: ["torchcodec>=0.6,<0.8"]}
  - {from: 2.9.0, before: 2.10.0, pip: ["torchcodec>=0.8,<0.10"]}
  - {from: 2.10.0, before: 2.11.0, pip: ["torchcodec==0.10.*"]}
  - {from: 2.11.0, before: 2.12.0, pip: ["torchcodec>=0.11"]}
  - {from: 2.12.0, pip: ["torchcodec>=0.12"]}
  # These torchtext releases are compiled against one torch too, and accept others.
  - {before: 1.6.0, pip: ["torchtext<0.7"]}
  - {from: 1.6.0, before: 1.7.0, pip: ["torchtext<0.8"]}
  - {from: 1.7.0, before: 1.7.1, pip: ["torchtext<=0.8.0,!=0.7.0"]}
  - {from: 1.7.1, before: 2.4.0, pip: ["torchtext!=0.7.0,!=0.8.0"]}
  - {from: 2.4.0, pip: ["torchtext!=0.7.0,!=0.8.0,!=0.18.0"]}
  # xformers pins torch from 0.0.16 to 0.0.34. A resolver would fall back on an older one, which is built for 1.12.
  - {from: 1.13.0, pip: ["xformers>=0.0.16"]}

# The GPU architectures that a build has native code for.
architectures:
  sm35-61: [35, 50, 60, 61]
  sm35-70: [35, 50, 60, 70]
  sm35-70+61: [35, 50, 60, 61, 70]
  sm35-75+61: [35, 50, 60, 61, 70, 75]
  sm37-70: [37, 50, 60, 70]
  sm37-70+61: [37, 50, 60, 61, 70]
  sm37-75: [37, 50, 60, 70, 75]
  sm37-75+61: [37, 50, 60, 61, 70, 75]
  sm37-80: [37, 50, 60, 70, 75, 80]
  sm37-80+61: [37, 50, 60, 61, 70, 75, 80]
  sm37-86: [37, 50, 60, 70, 75, 80, 86]
  sm37-86+61: [37, 50, 60, 61, 70, 75, 80, 86]
  sm37-90: [37, 50, 60, 70, 75, 80, 86, 90]
  sm37-90+61: [37, 50, 60, 61, 70, 75, 80, 86, 90]
  sm50-90: [50, 60, 70, 75, 80, 86, 90]
  sm50-90+61: [50, 60, 61, 70, 75, 80, 86, 90]
  sm50-120+61: [50, 60, 61, 70, 75, 80, 86, 90, 100, 120]
  sm70-120: [70, 75, 80, 86, 90, 100, 120]
  sm75-120: [75, 80, 86, 90, 100, 120]
  arm50-90: [50, 80, 86, 89, 90]
  arm80-90: [80, 90]
  arm80-120: [80, 90, 100, 120]
  arm80-120+110: [80, 90, 100, 110, 120]
  arm90: [90]
  arm90-120: [90, 100, 120]

releases:
  - {version: 0.4.1, date: 2018-07-26, torchvision: 0.2.1, python: "3.6", pythons: 3.6-3.7, default: "9.0", builds: [
      {cuda: "8.0", wheel: sm35-61 ptx50, conda: sm35-61 ptx50},
      {cuda: "9.0", wheel: sm35-70 ptx50, conda: sm35-70 ptx50},
      {cuda: "9.2", wheel: sm35-70+61 ptx50, conda: sm35-70+61 ptx50}]}
  - {version: 1.0.0, date: 2018-12-07, torchvision: 0.2.1, python: "3.6", pythons: 3.6-3.7, default: "10.0", pypi: "9.0", builds: [
      {cuda: "8.0", cudnn: 7.1.2, wheel: sm35-61 ptx50, conda: sm35-61 ptx50},
      {cuda: "9.0", cudnn: 7.4.1, wheel: sm35-70 ptx50, conda: sm35-70 ptx50},
      {cuda: "10.0", cudnn: 7.4.1, wheel: sm35-75+61 ptx50, conda: sm35-75+61 ptx50}]}
  - {version: 1.0.1, date: 2019-02-05, torchvision: 0.2.2, python: "3.6", pythons: 3.6-3.7, default: "10.0", pypi: "9.0", builds: [
      {cuda: "8.0", cudnn: 7.1.2, wheel: sm35-61 ptx50, conda: sm35-61 ptx50},
      {cuda: "9.0", cudnn: 7.4.2, wheel: sm35-70 ptx50, conda: sm35-70 ptx50},
      {cuda: "10.0", cudnn: 7.4.2, wheel: sm35-75+61 ptx50, conda: sm35-75+61 ptx50}]}
  - {version: 1.1.0, date: 2019-04-30, torchvision: 0.3.0, python: "3.6", pythons: 3.6-3.7, default: "10.0", pypi: "9.0", builds: [
      {cuda: "9.0", cudnn: 7.5.1, wheel: sm35-70 ptx50, conda: sm35-70 ptx50},
      {cuda: "10.0", cudnn: 7.5.1, wheel: sm35-75+61 ptx50, conda: sm35-75+61 ptx50}]}
  - {version: 1.2.0, date: 2019-08-08, torchvision: 0.4.0, torchaudio: 0.3.0, python: "3.6", pythons: 3.6-3.7, default: "10.0", pypi: "10.0", builds: [
      {cuda: "9.2", cudnn: 7.6.2, wheel: sm35-70+61 ptx50, conda: sm35-70+61 ptx50},
      {cuda: "10.0", cudnn: 7.6.2, wheel: sm35-75+61 ptx50, conda: sm35-75+61 ptx50}]}
  - {version: 1.3.0, date: 2019-10-10, torchvision: 0.4.1, torchaudio: 0.3.1, python: "3.6", pythons: 3.6-3.7, default: "10.1", pypi: "10.1", builds: [
      {cuda: "9.2", cudnn: 7.6.3, wheel: sm35-70+61 ptx50, conda: sm35-70+61 ptx50},
      {cuda: "10.0", cudnn: 7.6.3, wheel: sm35-75+61 ptx50, conda: sm35-75+61 ptx50, windows: false},
      {cuda: "10.1", cudnn: 7.6.3, wheel: sm35-75+61 ptx50, conda: sm35-75+61 ptx50}]}
  - {version: 1.3.1, date: 2019-11-07, torchvision: 0.4.2, torchaudio: 0.3.2, python: "3.6", pythons: 3.6-3.7, default: "10.1", pypi: "10.1", builds: [
      {cuda: "9.2", cudnn: 7.6.3, wheel: sm37-70+61 ptx37, conda: sm37-70+61 ptx37},
      {cuda: "10.0", cudnn: 7.6.3, wheel: sm37-75+61 ptx37, conda: sm37-75+61 ptx37, windows: false},
      {cuda: "10.1", cudnn: 7.6.3, wheel: sm37-75+61 ptx37, conda: sm37-75+61 ptx37}]}
  - {version: 1.4.0, date: 2020-01-15, torchvision: 0.5.0, torchaudio: 0.4.0, python: "3.6", pythons: 3.6-3.8, default: "10.1", pypi: "10.1", builds: [
      {cuda: "9.2", cudnn: 7.6.3, wheel: sm37-70+61 ptx37, conda: sm37-70+61 ptx37},
      {cuda: "10.0", cudnn: 7.6.3, wheel: sm37-75+61 ptx37, conda: sm37-75+61 ptx37, windows: false},
      {cuda: "10.1", cudnn: 7.6.3, wheel: sm37-75+61 ptx37, conda: sm37-75+61 ptx37}]}
  - {version: 1.5.0, date: 2020-04-21, torchvision: 0.6.0, torchaudio: 0.5.0, python: "3.7", pythons: 3.6-3.8, default: "10.2", pypi: "10.2", builds: [
      {cuda: "9.2", cudnn: 7.6.3, wheel: sm37-70+61 ptx37, conda: sm37-70+61 ptx37},
      {cuda: "10.1", cudnn: 7.6.3, wheel: sm37-75+61 ptx37, conda: sm37-75+61 ptx37},
      {cuda: "10.2", cudnn: 7.6.5, wheel: sm37-75+61 ptx37, conda: sm37-75+61 ptx37}]}
  - {version: 1.5.1, date: 2020-06-18, torchvision: 0.6.1, torchaudio: 0.5.1, python: "3.7", pythons: 3.6-3.8, default: "10.2", pypi: "10.2", builds: [
      {cuda: "9.2", cudnn: 7.6.3, wheel: sm37-70+61 ptx37, conda: sm37-70+61 ptx37},
      {cuda: "10.1", cudnn: 7.6.3, wheel: sm37-75+61 ptx37, conda: sm37-75+61 ptx37},
      {cuda: "10.2", cudnn: 7.6.5, wheel: sm37-75+61 ptx37, conda: sm37-75+61 ptx37}]}
  - {version: 1.6.0, date: 2020-07-28, torchvision: 0.7.0, torchaudio: 0.6.0, python: "3.7", pythons: 3.6-3.8, default: "10.2", pypi: "10.2", builds: [
      {cuda: "9.2", cudnn: 7.6.3, wheel: sm37-70, conda: sm37-70+61 ptx37, windows: false},
      {cuda: "10.1", cudnn: 7.6.3, wheel: sm37-70, conda: sm37-75+61 ptx37},
      {cuda: "10.2", cudnn: 7.6.5, wheel: sm37-75, conda: sm37-75+61 ptx37}]}
  - {version: 1.7.0, date: 2020-10-27, torchvision: 0.8.0, torchaudio: 0.7.0, python: "3.7", pythons: 3.6-3.8, default: "11.0", pypi: "10.2", builds: [
      {cuda: "9.2", cudnn: 7.6.3, wheel: sm37-70, conda: sm37-70+61 ptx37, windows: false},
      {cuda: "10.1", cudnn: 7.6.3, wheel: sm37-75, conda: sm37-75+61 ptx37},
      {cuda: "10.2", cudnn: 7.6.5, wheel: sm37-75, conda: sm37-75+61 ptx37},
      {cuda: "11.0", cudnn: 8.0.3, wheel: sm37-80, conda: sm37-80+61 ptx37}]}
  - {version: 1.7.1, date: 2020-12-10, torchvision: 0.8.2, torchaudio: 0.7.2, python: "3.7", pythons: 3.6-3.9, default: "11.0", pypi: "10.2", builds: [
      {cuda: "9.2", cudnn: 7.6.3, wheel: sm37-70, conda: sm37-70+61 ptx37, windows: false},
      {cuda: "10.1", cudnn: 7.6.3, wheel: sm37-75, conda: sm37-75+61 ptx37},
      {cuda: "10.2", cudnn: 7.6.5, wheel: sm37-75, conda: sm37-75+61 ptx37},
      {cuda: "11.0", cudnn: 8.0.5, wheel: sm37-80, conda: sm37-80+61 ptx37}]}
  - {version: 1.8.0, date: 2021-03-04, torchvision: 0.9.0, torchaudio: 0.8.0, python: "3.7", pythons: 3.6-3.9, default: "11.1", pypi: "10.2", builds: [
      {cuda: "10.1", cudnn: 7.6.3, wheel: sm37-70, conda: sm37-75+61 ptx37},
      {cuda: "10.2", cudnn: 7.6.5, wheel: sm37-70, conda: sm37-75+61 ptx37},
      {cuda: "11.1", cudnn: 8.0.5, wheel: sm37-86 assumed, conda: sm37-86+61 ptx37}]}
  - {version: 1.8.1, date: 2021-03-25, torchvision: 0.9.1, torchaudio: 0.8.1, python: "3.7", pythons: 3.6-3.9, default: "11.1", pypi: "10.2", builds: [
      {cuda: "10.1", cudnn: 7.6.3, wheel: sm37-70, conda: sm37-75+61 ptx37},
      {cuda: "10.2", cudnn: 7.6.5, wheel: sm37-70, conda: sm37-75+61 ptx37},
      {cuda: "11.1", cudnn: 8.0.5, wheel: sm37-86, conda: sm37-86+61 ptx37}]}
  - {version: 1.8.2, date: 2021-08-17, torchvision: 0.9.2, torchaudio: 0.8.2, python: "3.7", pythons: 3.6-3.8, default: "11.1", lts: true, builds: [
      {cuda: "10.2", wheel: sm37-70, conda: sm37-75+61 ptx37},
      {cuda: "11.1", wheel: sm37-86, conda: sm37-86+61 ptx37}]}
  - {version: 1.9.0, date: 2021-06-15, torchvision: 0.10.0, torchaudio: 0.9.0, python: "3.7", pythons: 3.6-3.9, default: "11.1", pypi: "10.2", builds: [
      {cuda: "10.2", cudnn: 7.6.5, wheel: sm37-70, conda: sm37-75+61 ptx37},
      {cuda: "11.1", cudnn: 8.0.5, wheel: sm37-86, conda: sm37-86+61 ptx37}]}
  - {version: 1.9.1, date: 2021-09-20, torchvision: 0.10.1, torchaudio: 0.9.1, python: "3.7", pythons: 3.6-3.9, default: "11.1", pypi: "10.2", builds: [
      {cuda: "10.2", cudnn: 7.6.5, wheel: sm37-70, conda: sm37-75+61 ptx37},
      {cuda: "11.1", cudnn: 8.0.5, wheel: sm37-86, conda: sm37-86+61 ptx37}]}
  - {version: 1.10.0, date: 2021-10-21, torchvision: 0.11.1, torchaudio: 0.10.0, python: "3.7", pythons: 3.6-3.9, default: "11.3", pypi: "10.2", builds: [
      {cuda: "10.2", cudnn: 7.6.5, wheel: sm37-70, conda: sm37-75+61 ptx37},
      {cuda: "11.1", cudnn: 8.0.5, wheel: sm37-86, conda: sm37-86+61 ptx37},
      {cuda: "11.3", cudnn: 8.2.0, wheel: sm37-86, conda: sm37-86+61 ptx37}]}
  - {version: 1.10.1, date: 2021-12-15, torchvision: 0.11.2, torchaudio: 0.10.1, python: "3.7", pythons: 3.6-3.9, default: "11.3", pypi: "10.2", builds: [
      {cuda: "10.2", cudnn: 7.6.5, wheel: sm37-70, conda: sm37-75+61 ptx37},
      {cuda: "11.1", cudnn: 8.0.5, wheel: sm37-86, conda: sm37-86+61 ptx37},
      {cuda: "11.3", cudnn: 8.2.0, wheel: sm37-86, conda: sm37-86+61 ptx37}]}
  - {version: 1.10.2, date: 2022-01-27, torchvision: 0.11.3, torchaudio: 0.10.2, python: "3.7", pythons: 3.6-3.9, default: "11.3", pypi: "10.2", builds: [
      {cuda: "10.2", cudnn: 7.6.5, wheel: sm37-70, conda: sm37-75+61 ptx37},
      {cuda: "11.1", cudnn: 8.0.5, wheel: sm37-86, conda: sm37-86+61 ptx37},
      {cuda: "11.3", cudnn: 8.2.0, wheel: sm37-86, conda: sm37-86+61 ptx37}]}
  - {version: 1.11.0, date: 2022-03-10, torchvision: 0.12.0, torchaudio: 0.11.0, python: "3.7", pythons: 3.7-3.10, default: "11.3", pypi: "10.2", builds: [
      {cuda: "10.2", cudnn: 7.6.5, wheel: sm37-70, conda: sm37-75+61 ptx37, windows: false},
      {cuda: "11.1", cudnn: 8.0.5, conda: sm37-86+61 ptx37, windows: false},
      {cuda: "11.3", cudnn: 8.2.0, wheel: sm37-86, conda: sm37-86+61 ptx37},
      {cuda: "11.5", cudnn: 8.3.2, wheel: sm37-86, conda: sm37-86+61 ptx37}]}
  - {version: 1.12.0, date: 2022-06-28, torchvision: 0.13.0, torchaudio: 0.12.0, python: "3.7", pythons: 3.7-3.10, default: "11.3", pypi: "10.2", builds: [
      {cuda: "10.2", cudnn: 7.6.5, wheel: sm37-70, conda: sm37-75+61 ptx37, windows: false},
      {cuda: "11.3", cudnn: 8.3.2, wheel: sm37-86, conda: sm37-86+61 ptx37},
      {cuda: "11.6", cudnn: 8.3.2, wheel: sm37-86, conda: sm37-86+61 ptx37}]}
  - {version: 1.12.1, date: 2022-08-05, torchvision: 0.13.1, torchaudio: 0.12.1, python: "3.7", pythons: 3.7-3.10, default: "11.3", pypi: "10.2", builds: [
      {cuda: "10.2", cudnn: 7.6.5, wheel: sm37-70, conda: sm37-75+61 ptx37, windows: false},
      {cuda: "11.3", cudnn: 8.3.2, wheel: sm37-86, conda: sm37-86+61 ptx37},
      {cuda: "11.6", cudnn: 8.3.2, wheel: sm37-86, conda: sm37-86+61 ptx37}]}
  - {version: 1.13.0, date: 2022-10-28, torchvision: 0.14.0, torchaudio: 0.13.0, python: "3.10", pythons: 3.7-3.11, default: "11.7", pypi: "11.7", builds: [
      {cuda: "11.6", cudnn: 8.3.2, wheel: sm37-86, conda: sm37-86+61 ptx37},
      {cuda: "11.7", cudnn: 8.5.0, wheel: sm37-86, conda: sm37-86+61 ptx37}]}
  - {version: 1.13.1, date: 2022-12-15, torchvision: 0.14.1, torchaudio: 0.13.1, python: "3.10", pythons: 3.7-3.11, default: "11.7", pypi: "11.7", builds: [
      {cuda: "11.6", cudnn: 8.3.2, wheel: sm37-86, conda: sm37-86+61 ptx37},
      {cuda: "11.7", cudnn: 8.5.0, wheel: sm37-86, conda: sm37-86+61 ptx37}]}
  - {version: 2.0.0, date: 2023-03-15, torchvision: 0.15.1, torchaudio: 2.0.1, python: "3.10", pythons: 3.8-3.11, default: "11.8", pypi: "11.7", builds: [
      {cuda: "11.7", cudnn: 8.5.0, wheel: sm37-86, conda: sm37-86+61 ptx37},
      {cuda: "11.8", cudnn: 8.7.0, wheel: sm37-90, conda: sm37-90+61 ptx37}]}
  - {version: 2.0.1, date: 2023-05-08, torchvision: 0.15.2, torchaudio: 2.0.2, python: "3.10", pythons: 3.8-3.11, default: "11.8", pypi: "11.7", builds: [
      {cuda: "11.7", cudnn: 8.5.0, wheel: sm37-86, conda: sm37-86+61 ptx37},
      {cuda: "11.8", cudnn: 8.7.0, wheel: sm37-90, conda: sm37-90+61 ptx37}]}
  - {version: 2.1.0, date: 2023-10-04, torchvision: 0.16.0, torchaudio: 2.1.0, python: "3.10", pythons: 3.8-3.11, default: "12.1", pypi: "12.1", builds: [
      {cuda: "11.8", cudnn: 8.7.0, wheel: sm37-90, conda: sm37-90+61 ptx37},
      {cuda: "12.1", cudnn: 8.9.2, wheel: sm50-90, conda: sm50-90+61}]}
  - {version: 2.1.1, date: 2023-11-15, torchvision: 0.16.1, torchaudio: 2.1.1, python: "3.10", pythons: 3.8-3.11, default: "12.1", pypi: "12.1", builds: [
      {cuda: "11.8", cudnn: 8.7.0, wheel: sm37-90, conda: sm37-90+61 ptx37},
      {cuda: "12.1", cudnn: 8.9.2, wheel: sm50-90, conda: sm50-90+61}]}
  - {version: 2.1.2, date: 2023-12-14, torchvision: 0.16.2, torchaudio: 2.1.2, python: "3.10", pythons: 3.8-3.11, default: "12.1", pypi: "12.1", builds: [
      {cuda: "11.8", cudnn: 8.7.0, wheel: sm37-90, conda: sm37-90+61 ptx37},
      {cuda: "12.1", cudnn: 8.9.2, wheel: sm50-90, conda: sm50-90+61}]}
  - {version: 2.2.0, date: 2024-01-30, torchvision: 0.17.0, torchaudio: 2.2.0, python: "3.10", pythons: 3.8-3.12, default: "12.1", pypi: "12.1", builds: [
      {cuda: "11.8", cudnn: 8.7.0, wheel: sm37-90, conda: sm37-90+61 ptx37},
      {cuda: "12.1", cudnn: 8.9.2, wheel: sm50-90, conda: sm50-90+61}]}
  - {version: 2.2.1, date: 2024-02-22, torchvision: 0.17.1, torchaudio: 2.2.1, python: "3.10", pythons: 3.8-3.12, default: "12.1", pypi: "12.1", builds: [
      {cuda: "11.8", cudnn: 8.7.0, wheel: sm37-90, conda: sm37-90+61 ptx37},
      {cuda: "12.1", cudnn: 8.9.2, wheel: sm50-90, conda: sm50-90+61}]}
  - {version: 2.2.2, date: 2024-03-27, torchvision: 0.17.2, torchaudio: 2.2.2, python: "3.10", pythons: 3.8-3.12, default: "12.1", pypi: "12.1", builds: [
      {cuda: "11.8", cudnn: 8.7.0, wheel: sm37-90, conda: sm37-90+61 ptx37},
      {cuda: "12.1", cudnn: 8.9.2, wheel: sm50-90, conda: sm50-90+61}]}
  - {version: 2.3.0, date: 2024-04-24, torchvision: 0.18.0, torchaudio: 2.3.0, python: "3.11", pythons: 3.8-3.12, default: "12.1", pypi: "12.1", builds: [
      {cuda: "11.8", cudnn: 8.7.0, wheel: sm37-90, conda: sm37-90+61 ptx37},
      {cuda: "12.1", cudnn: 8.9.2, wheel: sm50-90, conda: sm50-90+61}]}
  - {version: 2.3.1, date: 2024-06-05, torchvision: 0.18.1, torchaudio: 2.3.1, python: "3.11", pythons: 3.8-3.12, default: "12.1", pypi: "12.1", builds: [
      {cuda: "11.8", cudnn: 8.7.0, wheel: sm37-90, conda: sm37-90+61 ptx37},
      {cuda: "12.1", cudnn: 8.9.2, wheel: sm50-90, conda: sm50-90+61}]}
  - {version: 2.4.0, date: 2024-07-24, torchvision: 0.19.0, torchaudio: 2.4.0, python: "3.11", pythons: 3.8-3.12, default: "12.1", pypi: "12.1", builds: [
      {cuda: "11.8", cudnn: 9.1.0, wheel: sm37-90, conda: sm37-90+61 ptx37},
      {cuda: "12.1", cudnn: 9.1.0, wheel: sm50-90, conda: sm50-90+61},
      {cuda: "12.4", cudnn: 9.1.0, wheel: sm50-90, conda: sm50-90+61, arm-wheel: arm50-90 assumed}]}
  - {version: 2.4.1, date: 2024-09-04, torchvision: 0.19.1, torchaudio: 2.4.1, python: "3.11", pythons: 3.8-3.12, default: "12.1", pypi: "12.1", builds: [
      {cuda: "11.8", cudnn: 9.1.0, wheel: sm37-90, conda: sm37-90+61 ptx37},
      {cuda: "12.1", cudnn: 9.1.0, wheel: sm50-90, conda: sm50-90+61},
      {cuda: "12.4", cudnn: 9.1.0, wheel: sm50-90, conda: sm50-90+61, arm-wheel: arm50-90 assumed}]}
  - {version: 2.5.0, date: 2024-10-17, torchvision: 0.20.0, torchaudio: 2.5.0, python: "3.11", pythons: 3.9-3.13, default: "12.4", pypi: "12.4", builds: [
      {cuda: "11.8", cudnn: 9.1.0, wheel: sm37-90, conda: sm37-90+61 ptx37},
      {cuda: "12.1", cudnn: 9.1.0, wheel: sm50-90, conda: sm50-90+61},
      {cuda: "12.4", cudnn: 9.1.0, wheel: sm50-90, conda: sm50-90+61, arm-wheel: arm50-90 assumed}]}
  - {version: 2.5.1, date: 2024-10-29, torchvision: 0.20.1, torchaudio: 2.5.1, python: "3.11", pythons: 3.9-3.13, default: "12.4", pypi: "12.4", builds: [
      {cuda: "11.8", cudnn: 9.1.0, wheel: sm37-90, conda: sm37-90+61 ptx37},
      {cuda: "12.1", cudnn: 9.1.0, wheel: sm50-90, conda: sm50-90+61},
      {cuda: "12.4", cudnn: 9.1.0, wheel: sm50-90, conda: sm50-90+61, arm-wheel: arm50-90 assumed}]}
  - {version: 2.6.0, date: 2025-01-29, torchvision: 0.21.0, torchaudio: 2.6.0, python: "3.12", pythons: 3.9-3.13, default: "12.4", pypi: "12.4", builds: [
      {cuda: "11.8", wheel: sm37-90 assumed},
      {cuda: "12.4", cudnn: 9.1.0, wheel: sm50-90},
      {cuda: "12.6", cudnn: 9.5.1, wheel: sm50-90, arm-wheel: arm90}]}
  - {version: 2.7.0, date: 2025-04-23, torchvision: 0.22.0, torchaudio: 2.7.0, python: "3.12", pythons: 3.9-3.13, default: "12.6", pypi: "12.6", builds: [
      {cuda: "11.8", cudnn: 9.1.0, wheel: sm37-90 assumed},
      {cuda: "12.6", cudnn: 9.5.1, wheel: sm50-90},
      {cuda: "12.8", cudnn: 9.7.1, wheel: sm75-120 ptx120, arm-wheel: arm90-120}]}
  - {version: 2.7.1, date: 2025-06-04, torchvision: 0.22.1, torchaudio: 2.7.1, python: "3.12", pythons: 3.9-3.13, default: "12.6", pypi: "12.6", builds: [
      {cuda: "11.8", cudnn: 9.1.0, wheel: sm37-90 assumed},
      {cuda: "12.6", cudnn: 9.5.1, wheel: sm50-90},
      {cuda: "12.8", cudnn: 9.7.1, wheel: sm75-120, windows-wheel: sm50-120+61, arm-wheel: arm90-120}]}
  - {version: 2.8.0, date: 2025-08-06, torchvision: 0.23.0, torchaudio: 2.8.0, python: "3.12", pythons: 3.9-3.13, default: "12.8", pypi: "12.8", builds: [
      {cuda: "12.6", cudnn: 9.10.2, wheel: sm50-90},
      {cuda: "12.8", cudnn: 9.10.2, wheel: sm70-120},
      {cuda: "12.9", cudnn: 9.10.2, wheel: sm75-120 assumed, arm-wheel: arm80-120}]}
  - {version: 2.9.0, date: 2025-10-15, torchvision: 0.24.0, torchaudio: 2.9.0, python: "3.12", pythons: 3.10-3.14, default: "12.8", pypi: "12.8", builds: [
      {cuda: "12.6", cudnn: 9.10.2, wheel: sm50-90, arm-wheel: arm80-90 assumed},
      {cuda: "12.8", cudnn: 9.10.2, wheel: sm70-120, arm-wheel: arm80-120 assumed},
      {cuda: "13.0", cudnn: 9.13.0, wheel: sm75-120, arm-wheel: arm80-120+110 ptx120 assumed}]}
  - {version: 2.9.1, date: 2025-11-12, torchvision: 0.24.1, torchaudio: 2.9.1, python: "3.12", pythons: 3.10-3.14, default: "12.8", pypi: "12.8", builds: [
      {cuda: "12.6", cudnn: 9.10.2, wheel: sm50-90, arm-wheel: arm80-90 assumed},
      {cuda: "12.8", cudnn: 9.10.2, wheel: sm70-120, arm-wheel: arm80-120 assumed},
      {cuda: "13.0", cudnn: 9.13.0, wheel: sm75-120, arm-wheel: arm80-120+110 ptx120 assumed}]}
  - {version: 2.10.0, date: 2026-01-21, torchvision: 0.25.0, torchaudio: 2.10.0, python: "3.12", pythons: 3.10-3.14, default: "12.8", pypi: "12.8", builds: [
      {cuda: "12.6", cudnn: 9.10.2, wheel: sm50-90, arm-wheel: arm80-90 assumed},
      {cuda: "12.8", cudnn: 9.10.2, wheel: sm70-120, arm-wheel: arm80-120 assumed},
      {cuda: "12.9", wheel: sm75-120 assumed, windows: false},
      {cuda: "13.0", cudnn: 9.15.1, wheel: sm75-120, arm-wheel: arm80-120+110 ptx120 assumed}]}
  - {version: 2.11.0, date: 2026-03-23, torchvision: 0.26.0, torchaudio: 2.11.0, python: "3.12", pythons: 3.10-3.14, default: "13.0", pypi: "13.0", builds: [
      {cuda: "12.6", cudnn: 9.10.2, wheel: sm50-90, arm-wheel: arm80-90},
      {cuda: "12.8", cudnn: 9.17.1, wheel: sm75-120, arm-wheel: arm80-120},
      {cuda: "12.9", wheel: sm75-120 assumed, windows: false},
      {cuda: "13.0", cudnn: 9.17.1, wheel: sm75-120, arm-wheel: arm80-120+110 ptx120}]}
  - {version: 2.12.0, date: 2026-05-13, torchvision: 0.27.0, torchaudio: 2.11.1, python: "3.12", pythons: 3.10-3.14, default: "13.0", pypi: "13.0", builds: [
      {cuda: "12.6", cudnn: 9.10.2, wheel: sm50-90, arm-wheel: arm80-90},
      {cuda: "13.0", cudnn: 9.20.0, wheel: sm75-120, arm-wheel: arm80-120+110 ptx120},
      {cuda: "13.2", cudnn: 9.20.0, wheel: sm75-120, arm-wheel: arm80-120+110 ptx120}]}
  - {version: 2.12.1, date: 2026-06-17, torchvision: 0.27.1, torchaudio: 2.11.1, python: "3.12", pythons: 3.10-3.14, default: "13.0", pypi: "13.0", builds: [
      {cuda: "12.6", cudnn: 9.10.2, wheel: sm50-90, arm-wheel: arm80-90},
      {cuda: "13.0", cudnn: 9.20.0, wheel: sm75-120, arm-wheel: arm80-120+110 ptx120},
      {cuda: "13.2", cudnn: 9.20.0, wheel: sm75-120, arm-wheel: arm80-120+110 ptx120}]}
  - {version: 2.13.0, date: 2026-07-08, torchvision: 0.28.0, torchaudio: 2.11.1, python: "3.12", pythons: 3.10-3.14, default: "13.0", pypi: "13.0", builds: [
      {cuda: "12.6", cudnn: 9.10.2, wheel: sm50-90, arm-wheel: arm80-90 assumed},
      {cuda: "12.9", wheel: sm75-120, windows: false},
      {cuda: "13.0", cudnn: 9.20.0, wheel: sm75-120, arm-wheel: arm80-120+110 ptx120 assumed},
      {cuda: "13.2", cudnn: 9.20.0, wheel: sm75-120, arm-wheel: arm80-120+110 ptx120 assumed}]}
  - {version: 2.14.0, date: 2026-09-02, torchvision: 0.29.0, torchaudio: 2.11.1, python: "3.12", pythons: 3.10-3.14, default: "13.0", pypi: "13.0", builds: [
      {cuda: "12.6", cudnn: 9.10.2, wheel: sm50-90, arm-wheel: arm80-90 assumed},
      {cuda: "13.0", cudnn: 9.24.0, wheel: sm75-120, arm-wheel: arm80-120+110 ptx120 assumed},
      {cuda: "13.2", cudnn: 9.24.0, wheel: sm75-120, arm-wheel: arm80-120+110 ptx120 assumed}]}
  - {version: 2.14.1, date: 2026-09-30, torchvision: 0.29.1, torchaudio: 2.11.1, python: "3.12", pythons: 3.10-3.14, default: "13.0", pypi: "13.0", builds: [
      {cuda: "12.6", cudnn: 9.10.2, wheel: sm50-90, arm-wheel: arm80-90 assumed},
      {cuda: "13.0", cudnn: 9.24.0, wheel: sm75-120, arm-wheel: arm80-120+110 ptx120 assumed},
      {cuda: "13.2", cudnn: 9.24.0, wheel: sm75-120, arm-wheel: arm80-120+110 ptx120 assumed}]}
  - {version: 2.15.0, date: 2026-10-28, torchvision: 0.29.2, torchaudio: 2.11.1, python: "3.12", pythons: 3.11-3.14, default: "13.2", pypi: "13.2", builds: [
      {cuda: "13.2", cudnn: 9.26.0, wheel: sm75-120, windows: false, arm-wheel: arm80-120+110 ptx120 assumed}]}
  - {version: 2.16.0, date: 2026-12-17, torchvision: 0.29.2, torchaudio: 2.11.1, python: "3.12", pythons: 3.11-3.14, default: "13.2", pypi: "13.2", builds: [
      {cuda: "13.2", cudnn: 9.28.1, wheel: sm75-120, windows: false, arm-wheel: arm80-120+110 ptx120 assumed}]}
