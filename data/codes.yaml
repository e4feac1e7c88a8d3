# Every finding code. `cuenv explain --all > docs/codes.md` rewrites the docs page from this file.
The wrong build:
  - code: cpuonly-leftover
    symptom: "`Torch not compiled with CUDA enabled`"
    cause: A `cpuonly` package in the environment makes conda choose CPU builds, whatever else is asked for.
    fix: Remove `cpuonly`, then ask for a build whose name holds `cuda`.
  - code: cpu-fallback
    symptom: The same error, with CUDA libraries installed beside torch.
    cause: Asking for the CUDA runtime does not force the CUDA build of torch, and the solver took the other one.
    fix: Ask for `pytorch=*=*cuda*`, so that the solve fails aloud.
  - code: cuda-pin-unmatched
    symptom: The same error, from a file that used to work.
    cause: This torch release was never built for the CUDA version that is pinned.
    fix: Pin one that it was built for. `cuenv templates` lists the pairs.
  - code: cuda-virtual-package
    symptom: A CPU build from conda-forge, with no warning.
    cause: conda-forge picks the CUDA build only where the solving machine has a driver.
    fix: Set `CONDA_OVERRIDE_CUDA` and install again. cuenv solves for the requested CUDA, not the machine's.
  - code: cpu-build
    symptom: The version ends in `+cpu`, or the framework lists no GPU.
    cause: A build without CUDA is installed.
    fix: Install the CUDA build of the same release.
  - code: jax-cpu-only
    symptom: "`Falling back to cpu`"
    cause: "`jax` by itself has no CUDA plugin."
    fix: Install `jax[cuda12]` at the same version.
  - code: foreign-torch
    symptom: Another torch version than the one you installed.
    cause: The user's site-packages or `PYTHONPATH` is searched before the environment.
    fix: Set `PYTHONNOUSERSITE=1`, or take the entry off `PYTHONPATH`.
  - code: double-torch
    symptom: torch is listed twice, and imports break after a pip step.
    cause: pip wrote a second torch over conda's files.
    fix: Uninstall pip's copy, then reinstall conda's.
  - code: framework-swapped
    symptom: A cuenv environment has another framework than its lock.
    cause: Something installed or removed it, bypassing the constraints.
    fix: "`cuenv repair`"
  - code: python-broken
    symptom: Python crashes, hangs or stops before running anything.
    cause: A damaged installation, a variable such as `PYTHONHOME`, or a Python older than 3.6.
    fix: Unset the variable, or rebuild the environment.
  - code: environment-purged
    symptom: An environment that worked weeks ago lacks modules, or its Python.
    cause: Clusters delete scratch files that have not been read for some time.
    fix: "`cuenv repair` rebuilds it from its lock."
  - code: environment-moved
    symptom: After `CUENV_HOME` was moved or copied, scripts fail with `bad interpreter`, or run the old copy's Python.
    cause: Scripts and libraries name the folder that they were installed in.
    fix: "`cuenv repair` rebuilds it where it is now."
  - code: shared-file-edited
    symptom: An edit to a package in one environment shows in another.
    cause: Environments share files through hard links, and root can write to them though they are read-only.
    fix: "`cuenv repair` restores the file. To edit a package in one environment, use `cuenv patch PKG`."
Libraries:
  - code: cudnn-shadowed
    symptom: "`cuDNN version incompatibility`"
    cause: Another cuDNN is found before the environment's, usually through `LD_LIBRARY_PATH`.
    fix: Take that folder off the path. `cuenv run` hides just the conflicting files.
  - code: cublas-shadowed
    symptom: "`undefined symbol: cublasLt…`, or `CUBLAS_STATUS_INVALID_VALUE` in a matrix product."
    cause: cuBLAS or cuBLASLt comes from outside the environment, so the two do not match.
    fix: Take that folder off the path.
  - code: nvjitlink-mismatch
    symptom: "`undefined symbol: __nvJitLink…`"
    cause: The nvJitLink that loads is older than cuSPARSE.
    fix: Take the older one off the path, or upgrade its wheel.
  - code: library-shadowed
    symptom: Version errors or crashes in NCCL, cuFFT or another CUDA library.
    cause: A copy from outside the environment loads first.
    fix: Take that folder off the path.
  - code: library-missing
    symptom: "`cannot open shared object file`"
    cause: A library that a package installed has been deleted, often by a scratch purge.
    fix: Reinstall its package, or run `cuenv repair`.
  - code: truncated-download
    symptom: "`Bus error`, or `file too short`."
    cause: A download or an unpacking was cut short.
    fix: Reinstall its package, or run `cuenv repair`. cuenv resumes downloads and checks their hashes.
  - code: library-damaged
    symptom: "`invalid ELF header`"
    cause: The library, or the GPU code in it, was overwritten.
    fix: Reinstall its package, or run `cuenv repair`.
  - code: library-load-failed
    symptom: "`undefined symbol`, or a crash, when a CUDA library loads."
    cause: It needs a library or a symbol that is not there.
    fix: Reinstall it with the libraries of the same CUDA release.
  - code: cuda-wheels-missing
    symptom: "`libcudnn.so.8: cannot open shared object file`"
    cause: torch was installed without the `nvidia-*` wheels that it depends on.
    fix: Install torch again, with its dependencies.
  - code: cuda-wheels-overwrite
    symptom: A CUDA library is missing though its wheel is listed, or is the wrong one.
    cause: Wheels for two CUDA major versions write the same files, and removing either deletes both.
    fix: Keep one CUDA major version, and reinstall its wheel.
  - code: tf-libs-not-found
    symptom: "`Could not load dynamic library`, then `Skipping registering GPU devices`."
    cause: TensorFlow opens CUDA by name, and does not search the environment.
    fix: Install the CUDA and cuDNN of that release and put them on the library path, as `cuenv run` does.
  - code: libstdcxx-too-old
    symptom: "`version 'GLIBCXX_3.4.29' not found`"
    cause: An older libstdc++ loads first.
    fix: Take it off the path, or install a newer one in the environment.
  - code: executable-stack
    symptom: "`cannot enable executable stack as shared object requires`"
    cause: glibc 2.41 and later refuse libraries with this flag, which some torch builds carry by mistake.
    fix: Clear the flag on a copy of the library. cuenv does so when it installs.
  - code: mkl-ijit
    symptom: "`undefined symbol: iJIT_NotifyEvent`"
    cause: conda builds of torch use a symbol that MKL 2024.1 removed.
    fix: Install `mkl<2024.1`.
Python packages:
  - code: torchvision-mismatch
    symptom: "`operator torchvision::nms does not exist`, or `compiled with different CUDA versions`."
    cause: torchvision or torchaudio was built for another torch or another CUDA.
    fix: Install them together, from one source.
  - code: extension-abi-mismatch
    symptom: "`undefined symbol: _ZN3c10…`"
    cause: A compiled extension was built for another torch release or C++ ABI.
    fix: Install its build for this torch, or compile it again.
  - code: numpy2-abi
    symptom: "`_ARRAY_API not found`, or `Numpy is not available`."
    cause: The framework was compiled for NumPy 1.
    fix: Install `numpy<2`.
  - code: pkg-resources-gone
    symptom: "`cannot import name 'packaging' from 'pkg_resources'`"
    cause: Older torch uses parts of setuptools that versions 70 and 82 removed.
    fix: Install `setuptools<70`.
  - code: distutils-version
    symptom: "`module 'distutils' has no attribute 'version'`"
    cause: torch 1.9 and 1.10 depend on a side effect of setuptools before 59.6.
    fix: Install `setuptools<=59.5.0`.
  - code: pillow-version
    symptom: "`cannot import name 'PILLOW_VERSION'`"
    cause: torchvision before 0.5 imports a name that Pillow removed.
    fix: Install `pillow<7`.
  - code: probe-incomplete
    symptom: A version, a library or a GPU is missing from the report.
    cause: A probe sent a field that cuenv could not read, or a file or folder is closed. The other facts are unaffected.
    fix: Check the permissions; for a field, report it with the file that `cuenv doctor --facts FILE` writes.
  - code: import-failed
    symptom: An exception on import.
    cause: None that cuenv knows; the finding quotes the exception.
    fix: Install what it names, or reinstall the framework.
  - code: import-crashed
    symptom: "`Segmentation fault` or `Illegal instruction` on import."
    cause: A damaged library, or a processor without the instructions that the build uses.
    fix: Reinstall the framework.
  - code: import-hung
    symptom: The import never returns.
    cause: A stalled network file system or driver.
    fix: Raise `CUENV_CHECK_TIMEOUT` if it is only slow.
  - code: package-broken
    symptom: A package that is installed raises an error, crashes or hangs when it is imported or first used.
    cause: It was written for another version of something that it uses, and its metadata does not say so.
    fix: Bound the package that the finding blames.
  - code: module-missing
    symptom: "`No module named …`, from the project's own code."
    cause: It imports a package that is not listed, a folder that is not on Python's path, or a part that is not built.
    fix: Add the package or the folder that the finding names. A package is never guessed from a module's name.
  - code: name-missing
    symptom: "`cannot import name …` or `module … has no attribute …`, from the project's own code."
    cause: It was written for another release of that package.
    fix: Take a release that has the name, or change the line that the finding gives.
  - code: code-invalid
    symptom: "`SyntaxError`, or an entry point that cannot be read."
    cause: The file is Python 2, is for another Python 3, has a mistake, or is gone.
    fix: Take the Python that the finding names, or change that line.
  - code: submodule-missing
    symptom: "`No module named …`, and an empty folder in the repository."
    cause: The repository was cloned without its submodules.
    fix: "`git submodule update --init --recursive`"
  - code: import-needs-gpu
    symptom: "`Found no NVIDIA driver`, before the program has done anything."
    cause: A module asks for the GPU while it is imported.
    fix: Run it where there is a GPU.
  - code: nvcc-needed
    symptom: "`CUDA_HOME environment variable is not set`, or an extension that is not compiled with GPU support."
    cause: The project compiles CUDA code, and there is no nvcc for its framework's CUDA.
    fix: Set `toolchain:`. Before CUDA 12, that takes the nvidia channel or a toolkit on the system.
  - code: command-failed
    symptom: The command given to `--try` does not exit with 0.
    cause: Its output says; cuenv knows no package to blame.
    fix: Run it with `cuenv run`, and read its output.
  - code: requirement-left-out
    symptom: A package that the repository lists is not in `cuenv.yaml`.
    cause: It cannot be reached, solved, built or imported here.
    fix: Add it with `cuenv add`, if you need the part of the code that uses it.
  - code: package-demanding
    symptom: A package takes very long to install, or fails to.
    cause: It compiles CUDA code, or fetches files from another host.
    fix: Provide what the message names.
  - code: system-library-missing
    symptom: "`libGL.so.1: cannot open shared object file`, or the same of libsndfile, FFmpeg or MPI."
    cause: A wheel counts on a library that this system lacks.
    fix: Add conda-forge's package of it.
  - code: package-cuda-missing
    symptom: "`Unable to load libcudnn_ops.so.9`, or a package runs on the CPU beside a torch that has the GPU."
    cause: It was built for another CUDA or cuDNN than the environment has, or does not look where they are.
    fix: Take the release that matches, or add the libraries. cuenv's own locks do both.
  - code: package-needs-torch-first
    symptom: A package finds CUDA in one script and not in another.
    cause: It works only with the libraries that torch has already loaded.
    fix: Import torch before it.
  - code: package-gpu-failed
    symptom: A package imports, and fails or stays on the CPU when it is given the GPU.
    cause: Its build does not suit this GPU, driver or CUDA.
    fix: Take its build for the CUDA of the environment.
  - code: package-not-checked
    symptom: A package cannot be imported on a login node.
    cause: It needs a GPU driver or a display to be imported at all.
    fix: Check again on a machine that has one.
Driver and machine:
  - code: no-gpu
    symptom: "`torch.cuda.is_available()` is false."
    cause: This machine shows no NVIDIA GPU. Nothing is wrong with the environment.
    fix: Run `cuenv check --require-gpu` where there is one.
  - code: no-driver
    symptom: "`Found no NVIDIA driver on your system`"
    cause: There is an NVIDIA GPU, and no driver.
    fix: Install the distribution's driver package. No toolkit is needed.
  - code: driver-not-on-path
    symptom: "`libcuda.so.1: cannot open shared object file`"
    cause: The driver is in a folder that the loader does not search.
    fix: Add that folder to `LD_LIBRARY_PATH`.
  - code: driver-too-old
    symptom: "`The NVIDIA driver on your system is too old`"
    cause: The build's CUDA is newer than the driver supports.
    fix: Take a build for an older CUDA, or upgrade the driver.
  - code: minor-version-compatibility
    symptom: nvidia-smi shows an older CUDA than the framework's.
    cause: From CUDA 11 on, a driver runs the native code of any release of its major version.
    fix: None is needed.
  - code: stub-libcuda
    symptom: "`CUDA driver is a stub library`, error 34."
    cause: The toolkit's placeholder for linking is found before the driver.
    fix: Take the `stubs` folder off the library path.
  - code: wsl-libcuda-shadowed
    symptom: Error 100 under WSL, while nvidia-smi works.
    cause: A Linux driver package hides the library that Windows supplies.
    fix: Remove that package, or put `/usr/lib/wsl/lib` first on the library path.
  - code: driver-library-mismatch
    symptom: "`Driver/library version mismatch`, error 803 or 804."
    cause: The driver was upgraded without a reboot, or a `compat` library that does not suit it loads first.
    fix: Reboot, or take the `compat` folder off the path.
  - code: kernel-module-missing
    symptom: "`couldn't communicate with the NVIDIA driver`"
    cause: The module was not rebuilt for a new kernel, Secure Boot blocks it, or nouveau has the GPU.
    fix: Rebuild or sign the module; turn nouveau off.
  - code: uvm-after-suspend
    symptom: "`CUDA unknown error`, 999, while nvidia-smi works."
    cause: The `nvidia_uvm` module does not survive sleep.
    fix: Reload the module, or reboot.
  - code: uvm-node-missing
    symptom: The same error, often in a container.
    cause: "`/dev/nvidia-uvm` was not created, or not passed in."
    fix: Run `nvidia-modprobe -u -c=0` on the host.
  - code: fabric-manager-down
    symptom: "`system not yet initialized`, error 802."
    cause: GPUs joined by NVSwitch need the fabric manager of the driver's release.
    fix: Start `nvidia-fabricmanager`.
  - code: container-without-gpu
    symptom: "`Found no NVIDIA driver`, in a container."
    cause: The container was started without GPUs.
    fix: Start it with `--gpus all`, on a host with the NVIDIA Container Toolkit.
  - code: container-lost-gpu
    symptom: "`Failed to initialize NVML: Unknown Error`, in a container that worked."
    cause: Reloading systemd on the host took away its access to the devices.
    fix: Restart the container.
  - code: device-permissions
    symptom: The GPU works for root only.
    cause: This user may not open `/dev/nvidia*`.
    fix: Join the group that owns them.
  - code: visible-devices-hides-gpu
    symptom: "`No CUDA GPUs are available`"
    cause: "`CUDA_VISIBLE_DEVICES` is empty, or names a GPU that is not there."
    fix: Unset or correct it. Look in the repository's launch scripts too.
  - code: slurm-no-gpu
    symptom: No GPU inside a Slurm job.
    cause: The job did not ask for one.
    fix: Add `--gres=gpu:1`.
  - code: driver-failed
    symptom: CUDA does not start.
    cause: The driver does not load, or returns an error that has no rule; the finding quotes it.
    fix: Try nvidia-smi; reboot; reinstall the driver.
  - code: driver-crashed
    symptom: Programs crash as CUDA starts.
    cause: A damaged driver or a failing GPU.
    fix: Read the kernel log, then reboot.
  - code: driver-hung
    symptom: Programs, and often nvidia-smi, hang.
    cause: The GPU has stopped answering.
    fix: Read the kernel log, then reboot.
  - code: driver-too-new
    symptom: After a driver upgrade, an old GPU is gone from nvidia-smi.
    cause: The 470 branch is the last for Kepler, and 580 the last for Maxwell, Pascal and Volta.
    fix: Install that branch of the driver.
  - code: gpu-missing
    symptom: nvidia-smi or the framework shows fewer GPUs than the machine has.
    cause: A card has fallen off the bus or failed to start, or MIG is on with no instance.
    fix: Read the kernel log, then power the machine off and on.
  - code: gpu-hardware-errors
    symptom: Training fails at random, or the loss turns into NaN.
    cause: The GPU has had memory errors that ECC could not correct, or the kernel has logged an Xid of a hardware fault.
    fix: Have the GPU reset or replaced.
The GPU and the build:
  - code: gpu-too-new
    symptom: "`no kernel image is available`, or `sm_86 is not compatible`."
    cause: The build is older than the GPU, and has no code that runs on it.
    fix: Take a build for a newer CUDA. The finding names the nearest.
  - code: gpu-too-old
    symptom: The same error, or `no longer supports this GPU`.
    cause: The build has dropped this GPU's architecture.
    fix: Take a build for an older CUDA. The finding names the nearest.
  - code: ptx-jit
    symptom: The first CUDA call takes many minutes.
    cause: The build has only PTX for this GPU, which the driver compiles. cuDNN has no tuned kernels for it.
    fix: Take a newer build, or raise `CUDA_CACHE_MAXSIZE` so that the result is kept.
  - code: ptx-newer-than-driver
    symptom: "`PTX was compiled with an unsupported toolchain`, error 222."
    cause: The GPU needs the build's PTX, and the driver is too old to compile it.
    fix: Upgrade the driver, or take a build with native code for the GPU.
  - code: nvrtc-arch-unknown
    symptom: "`nvrtc: error: invalid value for --gpu-architecture`"
    cause: Prebuilt kernels run, but the bundled run-time compiler is older than the GPU.
    fix: Take a build for a CUDA that knows the GPU.
  - code: gpu-busy
    symptom: "`out of memory` at the first allocation, or `busy or unavailable`."
    cause: Other processes fill the GPU, or hold it in exclusive mode.
    fix: Wait, or choose another with `CUDA_VISIBLE_DEVICES`.
  - code: kernel-failed
    symptom: CUDA starts, and every kernel fails.
    cause: A driver call failed; the finding names it.
    fix: Read the kernel log.
  - code: kernel-wrong-result
    symptom: Garbage or NaN from the GPU.
    cause: A trivial kernel came back wrong, which points at the hardware or the driver.
    fix: Read the kernel log and the ECC counters.
  - code: framework-sees-no-gpu
    symptom: "`torch.cuda.is_available()` is false, though the driver runs kernels."
    cause: The framework's CUDA runtime does not start; the finding quotes its error.
    fix: Reinstall the framework.
  - code: compute-failed
    symptom: An operation fails on the GPU.
    cause: None that cuenv knows; the finding quotes the error.
    fix: Reinstall the framework, or try another route.
  - code: compute-wrong-result
    symptom: The GPU and the CPU disagree.
    cause: A library without real support for this GPU, or failing hardware.
    fix: Take a newer build; read the kernel log.
  - code: library-gpu-fault
    symptom: One kind of operation fails or crashes on one kind of GPU, and the rest works.
    cause: A CUDA library of this build has a known fault there.
    fix: Take a build with a later CUDA.
  - code: libdevice-missing
    symptom: "`libdevice not found at ./libdevice.10.bc`"
    cause: XLA and Numba compile against a file of the CUDA compiler, which the runtime libraries do not bring.
    fix: Add the compiler package.
  - code: torch-compile-failed
    symptom: "`Failed to find C compiler`, or `Python.h: No such file or directory`."
    cause: torch.compile and Triton compile C code as they run.
    fix: Add a C compiler, and Python's headers.
  - code: all-reduce-failed
    symptom: Training on several GPUs hangs or fails at its first step.
    cause: The ranks cannot reach each other through shared memory, the bus or the network.
    fix: Run again with `NCCL_DEBUG=INFO`, which names the transport.
  - code: shm-small
    symptom: "`DataLoader worker is killed by signal: Bus error`, or an NCCL system error."
    cause: /dev/shm is small, as it is by default in Docker.
    fix: Start the container with `--shm-size`.
  - code: memlock-low
    symptom: "`ibv_reg_mr failed`, from NCCL."
    cause: InfiniBand needs to lock more memory than the limit allows.
    fix: Raise `ulimit -l`.
  - code: no-peer-access
    symptom: Training on several GPUs is slower than expected.
    cause: The GPUs cannot reach each other's memory, so copies go through the host.
    fix: GeForce cards are made so. On others, look at the topology, and at the firmware's ACS and IOMMU settings.
Windows:
  - code: windows-default-wheel
    symptom: "`torch.__version__` ends in `+cpu`."
    cause: PyPI's torch for Windows is built without CUDA.
    fix: Take torch from the PyTorch wheel index. cuenv's `wheels` route never takes PyPI's on Windows.
  - code: win-dll-missing
    symptom: "`WinError 126`: error loading a DLL \"or one of its dependencies\"."
    cause: The DLL in the message exists, and one that it needs, at any depth, does not.
    fix: Reinstall its package, or take another release. Never take a DLL from a download site.
  - code: win-dll-wrong-version
    symptom: "`WinError 127`: a procedure could not be found."
    cause: Another version of a DLL is found first, often a cuDNN or a toolkit that was installed by hand.
    fix: Take its folder off `PATH`, or move the file.
  - code: win-vc-runtime
    symptom: "`c10.dll` fails to load, with error 126 or 1114."
    cause: The Visual C++ runtime is missing or too old.
    fix: Add `vc14_runtime`, or install Microsoft's redistributable.
  - code: win-zlibwapi
    symptom: "`Could not locate zlibwapi.dll` at the first convolution."
    cause: Some cuDNN 8 releases need a zlib DLL that they do not ship.
    fix: Add `libzlib-wapi`.
  - code: win-paging-file
    symptom: "`WinError 1455`, often in a DataLoader."
    cause: Every process reserves memory for all the GPU code in the DLLs, and the limit is reached.
    fix: Enlarge the paging file, use fewer workers, or take CUDA 11.7 or later.
  - code: win-duplicate-openmp
    symptom: "`OMP: Error #15`"
    cause: A torch wheel and conda's MKL each bring Intel's OpenMP runtime.
    fix: Take NumPy without MKL. `KMP_DUPLICATE_LIB_OK` can give wrong results.
  - code: win-non-ascii-path
    symptom: "`UnicodeEncodeError`, a garbled `PATH`, or a file that is not found."
    cause: The environment's path or `TEMP` has letters that old builds and batch files read in another code page.
    fix: Set `CUENV_HOME`, or `TEMP`, to a folder with an ASCII name.
  - code: win-long-paths
    symptom: "`FileNotFoundError` for a file that exists."
    cause: Its path has over 259 characters, and long paths are turned off.
    fix: Turn on `LongPathsEnabled`, or use a shorter `CUENV_HOME`.
  - code: win-cuda-paths
    symptom: Several `CUDA_PATH_V` variables.
    cause: Each toolkit's installer adds one. The framework uses none of them.
    fix: Nothing, unless you compile; then `CUDA_PATH` must match the framework.
  - code: msvc-missing
    symptom: "`Cannot find compiler cl.exe`"
    cause: nvcc needs Microsoft's C++ compiler, which no channel may ship.
    fix: Install Visual Studio's build tools for C++.
  - code: msvc-too-new
    symptom: "`unsupported Microsoft Visual Studio version`"
    cause: Each nvcc accepts MSVC only up to some version.
    fix: Add an older MSVC in the Visual Studio Installer; cuenv then chooses it.
WSL:
  - code: wsl1
    symptom: No GPU in WSL, and no nvidia-smi.
    cause: WSL1 cannot use a GPU.
    fix: "`wsl --set-version NAME 2`"
  - code: wsl-no-dxg
    symptom: "`GPU access blocked by the operating system`"
    cause: "Windows passes no GPU to WSL: it or its WSL is too old, or GPU support is turned off."
    fix: Update both, and install NVIDIA's driver in Windows.
  - code: wsl-windows-toolkit
    symptom: A build finds `nvcc.exe`, or headers under `/mnt/c`.
    cause: WSL adds Windows's `PATH` to its own.
    fix: "Set `appendWindowsPath = false` in `/etc/wsl.conf`, or use `toolchain: true`."
  - code: wsl-windows-drive
    symptom: "`import torch` takes a minute."
    cause: The environment is under `/mnt/c`, which WSL reaches through a slow bridge.
    fix: Keep `CUENV_HOME` in the Linux home folder. The project itself may stay.
Compiling:
  - code: nvcc-mismatch
    symptom: "`The detected CUDA version mismatches the version that was used to compile PyTorch`"
    cause: The nvcc that torch finds is of another major version. Only compiling is affected.
    fix: Install a matching nvcc, and point `CUDA_HOME` at it.
  - code: gcc-too-new
    symptom: "`unsupported GNU version`"
    cause: Each nvcc accepts gcc only up to some version.
    fix: Install an older gcc, and set `CC` and `CXX`.
  - code: nvcc-arch-unknown
    symptom: "`nvcc fatal: Unsupported gpu architecture`"
    cause: The GPU is newer than this nvcc.
    fix: Compile PTX for the newest architecture that it knows, or take a newer CUDA.
  - code: cuda-home-elsewhere
    symptom: A build uses the wrong nvcc, or finds none.
    cause: "`CUDA_HOME` names another toolkit than the environment's, or a folder without one."
    fix: Point it at the environment, or unset it.
  - code: compile-failed
    symptom: A small CUDA program or extension does not build or run.
    cause: The finding quotes the compiler's first error.
    fix: "Set `toolchain: true`, or run `cuenv repair`."
  - code: extension-load-failed
    symptom: "`libcudart.so.11.0: cannot open shared object file`, on importing an extension."
    cause: It was built for another CUDA, or needs a library that is not installed.
    fix: Install its build for this torch, or compile it again.
  - code: extension-gpu-mismatch
    symptom: "`no kernel image is available`, in an extension's operations only."
    cause: It was compiled for other GPUs.
    fix: Compile it again, with this GPU in `gpus:` or `TORCH_CUDA_ARCH_LIST`.
  - code: editable-stale
    symptom: "`undefined symbol`, on importing your own extension."
    cause: Its source tree was last compiled by another environment or generation.
    fix: "`cuenv sync`"
  - code: build-needs-torch
    symptom: "`No module named 'torch'` while installing, with torch installed."
    cause: The package's build script imports torch, and builds run in an empty environment.
    fix: Build it after torch, without isolation. cuenv does so by itself.
  - code: extension-cpu-only
    symptom: "`Not compiled with CUDA support`"
    cause: Its build script saw no GPU or no nvcc, and left the CUDA code out.
    fix: Build it again with a toolchain.
Choices made while locking:
  - code: companion-missing
    symptom: torchvision or torchaudio is not installed.
    cause: Nothing asks for it, no route that can be reached has a build that matches torch, and cuenv does not mix routes.
    fix: Take another route with `--route`.
  - code: built-with-other-cuda
    symptom: "`torch.version.cuda` differs from the template's CUDA."
    cause: conda-forge compiles once for a range of compatible runtimes.
    fix: None is needed.
  - code: channel-skipped
    symptom: A channel in the file was not searched.
    cause: conda's allowlist or denylist rules it out.
    fix: Allow it, if a package is missing.
  - code: extra-unknown
    symptom: A requirement's `[extra]` installed nothing.
    cause: That release of the package has no such extra. pip also only warns of it.
    fix: Correct the name, or pin a release that has the extra.
  - code: as-of-relaxed
    symptom: Some packages are newer than `as-of`.
    cause: No older release of them meets the other requirements, or their index gives no dates.
    fix: Pin the ones that matter.
  - code: link-script-skipped
    symptom: A conda package misses a step of its setup.
    cause: cuenv does not run packages' post-link scripts.
    fix: Read the script, and run it by hand if it is needed.
  - code: toolchain-other-minor
    symptom: torch warns of a minor version mismatch when it compiles.
    cause: The channels have no nvcc of the framework's exact CUDA, so another of its major version was locked.
    fix: None is needed.
  - code: toolchain-system
    symptom: nvcc is not in the lock.
    cause: The channels have no nvcc for this CUDA, so each machine's own toolkit is used.
    fix: Install that toolkit on every machine that builds.
  - code: no-prebuilt-wheel
    symptom: An extension is compiled, which takes long.
    cause: Its maker has no wheel for this torch, CUDA and Python, or the site could not be reached.
    fix: "Set `toolchain: true`, or choose a torch that the maker builds for."
  - code: breakage-avoided
    symptom: A package is older than its newest release.
    cause: A later release is known to break another package of the environment.
    fix: None. To have it all the same, pin it.
  - code: cuda-libraries-added
    symptom: The lock has NVIDIA libraries that no requirement names.
    cause: A package needs them and does not declare them.
    fix: None.
