# Dependencies that the pytorch channel states wrongly for today's conda-forge. Compiled by a model in December 2026
# from that channel's records, and from the libraries in conda-forge's packages.

# These link libjpeg.so.9. conda-forge has that from 9c to 9e, and libjpeg.so.8 and .10 on either side.
- {channel: pytorch, package: torchvision, needs: jpeg, instead: "jpeg >=9c,<10a"}

# It loads libopenh264.so.5, and conda-forge's 2.1.1 has .so.6. So conda-forge's own ffmpeg is taken.
- {channel: pytorch, package: ffmpeg, needs: openh264, instead: "openh264 ==2.1.0"}

# Its bounds shut out CUDA 12.1 Update 1, which conda-forge's headers need and PyTorch's own wheels use.
- {channel: pytorch, package: pytorch-cuda, version: "12.1", needs: libcublas, instead: "libcublas >=12.1.0.26,<12.2"}
- {channel: pytorch, package: pytorch-cuda, version: "12.1", needs: libcusolver, instead: "libcusolver >=11.4.4.55,<11.5"}
- {channel: pytorch, package: pytorch-cuda, version: "12.1", needs: libcusparse, instead: "libcusparse >=12.0.2.55,<12.1.1"}
