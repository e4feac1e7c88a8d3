# What a plain `import` does not show about a package. Each row has some of these keys:
#   names       its distribution names on PyPI and conda-forge
#   use         Python that raises if the package is unusable; needs no GPU, network or files
#   on-gpu      Python that computes on the first GPU, and raises if that went wrong or ran on the CPU
#   gpu         when it is to work on the GPU: `beside-cuda` (the default) where the environment has CUDA, `always`,
#               `alone` if listed beside CUDA and no framework, or `optional`: as the default, but a failure is a warning
#   cpu-twin    the CPU package that installs the same files
#   compiler    conda packages for its run-time compiler, from CUDA 12 on; before that, cudatoolkit has them all
#   builds      for each range of Linux x86-64 PyPI wheels (`wheel`): the major versions of `cuda` and
#               `cudnn` it was built for, and the NVIDIA `libraries` it needs from the environment.
#               The driver, bundled libraries and add-ons (TensorRT, NCCL, cuTENSOR) are left out.
#               With `finds-wheels`, it looks in NVIDIA's wheels by itself.
# Each snippet runs in a process of its own, and has to suit old releases and Python 3.6.

- names: [onnxruntime-gpu]
  cpu-twin: onnxruntime
  gpu: always
  use: |
    import os, onnxruntime
    if "CUDAExecutionProvider" not in onnxruntime.get_available_providers():
        # Old releases set this and hide the provider when its libraries do not load.
        if os.environ.get("ORT_CUDA_UNAVAILABLE"):
            raise RuntimeError("onnxruntime-gpu cannot load its CUDA or cuDNN libraries")
        raise RuntimeError("onnxruntime-gpu has no CUDA provider: the CPU package onnxruntime has overwritten its files")
  on-gpu: |
    import numpy, onnxruntime
    # y = Conv(x, w) on 2x2 inputs. A convolution is what makes cuDNN load.
    model = bytes.fromhex(
        "08063a6b0a0f0a01780a01771201792204436f6e761201675a1b0a017812160a14080112100a0208"
        "010a0208010a0208020a0208025a1b0a017712160a14080112100a0208010a0208010a0208020a02"
        "0802621b0a017912160a14080112100a0208010a0208010a0208010a02080142040a00100b")
    session = onnxruntime.InferenceSession(model, providers=["CUDAExecutionProvider"])
    x = numpy.arange(4, dtype="float32").reshape(1, 1, 2, 2)
    y = session.run(None, {"x": x, "w": x})[0].item()
    # Asked after the run, because a run that fails is repeated on the CPU.
    if "CUDAExecutionProvider" not in session.get_providers():
        raise RuntimeError("onnxruntime could not use its CUDA provider and ran on the CPU")
    if not abs(y - 14) < 0.1:
        raise RuntimeError("a convolution gave %r instead of 14" % y)
  builds:
    - wheel: onnxruntime-gpu>=1.8,<1.19
      cuda: 11
      cudnn: 8
      libraries: [libcudart.so.11.0, libcublas.so.11, libcublasLt.so.11, libcufft.so.10, libcurand.so.10, libcudnn.so.8]
    - wheel: onnxruntime-gpu>=1.19,<1.20
      cuda: 12
      cudnn: 9
      libraries: [libcudart.so.12, libcublas.so.12, libcublasLt.so.12, libcufft.so.11, libcurand.so.10, libcudnn.so.9]
    - wheel: onnxruntime-gpu>=1.20,<1.23
      cuda: 12
      cudnn: 9
      libraries: [libcudart.so.12, libcublas.so.12, libcublasLt.so.12, libcufft.so.11, libcurand.so.10, libnvrtc.so.12, libcudnn.so.9]
    - wheel: onnxruntime-gpu>=1.23,<1.27
      cuda: 12
      cudnn: 9
      libraries: [libcudart.so.12, libcublas.so.12, libcublasLt.so.12, libcufft.so.11, libcurand.so.10, libcudnn.so.9]
    - wheel: onnxruntime-gpu>=1.27,<1.28
      cuda: 13
      cudnn: 9
      libraries: [libcudart.so.13, libcublas.so.13, libcublasLt.so.13, libcufft.so.12, libcurand.so.10, libnvrtc.so.13, libcudnn.so.9]
    # These open cuDNN and cuFFT on demand. Convolutions need the first; few models need the second.
    - wheel: onnxruntime-gpu>=1.28
      cuda: 13
      cudnn: 9
      libraries: [libcudart.so.13, libcublas.so.13, libcublasLt.so.13, libcurand.so.10, libcudnn.so.9]

# From 3.0 to 4.6.2 the wheel holds cuDNN's front library alone, which opens the other parts by name
# at the first convolution. Later wheels do without cuDNN.
- names: [ctranslate2]
  on-gpu: |
    import ctypes, glob, os, tempfile, numpy, ctranslate2
    if getattr(ctranslate2, "get_cuda_device_count", lambda: 1)() == 0:
        raise RuntimeError("ctranslate2 sees no GPU: it is a CPU build, or its CUDA is too new for the driver")
    for major, parts in (("8", ["ops_infer", "cnn_infer"]), ("9", ["graph", "ops", "cnn"])):
        if glob.glob(os.path.dirname(ctranslate2.__file__) + ".libs/libcudnn-*.so.%s.*" % major):
            for part in parts:
                ctypes.CDLL("libcudnn_%s.so.%s" % (part, major))
    if int(ctranslate2.__version__.split(".")[0]) >= 3:
        # Only a model reaches cuBLAS. With equal weights, each of its 8 words is as likely as the next.
        from ctranslate2.specs import TransformerSpec
        spec = getattr(TransformerSpec, "from_config", TransformerSpec)(1, 1)
        ones = lambda *shape: numpy.ones(shape, "float32")
        def fill(part):
            for name, value in list(vars(part).items()):
                if value is None and name in ("weight", "gamma", "beta"):
                    setattr(part, name, ones(8, 8) if name == "weight" else ones(8))
                elif not name.startswith("_"):
                    for child in value if isinstance(value, list) else [value]:
                        if isinstance(child, ctranslate2.specs.LayerSpec):
                            fill(child)
        fill(spec)
        for side in (spec.encoder, spec.decoder):
            side.layer[0].self_attention.linear[0].weight = ones(24, 8)
        spec.decoder.layer[0].attention.linear[1].weight = ones(16, 8)
        words = ["<unk>", "<s>", "</s>"] + list("abcde")
        spec.register_source_vocabulary(words)
        spec.register_target_vocabulary(words)
        spec.validate()
        with tempfile.TemporaryDirectory() as folder:
            spec.save(folder)
            translator = ctranslate2.Translator(folder, device="cuda")
        score = translator.score_batch([["a"]], [["b"]])[0].log_probs[0]
        if not abs(score + numpy.log(8)) < 0.01:
            raise RuntimeError("a tiny model gave the score %r instead of -2.079" % score)
  builds:
    - wheel: ctranslate2>=2.17,<3
      cuda: 11
      libraries: [libcublas.so.11]
    - wheel: ctranslate2>=3,<4
      cuda: 11
      cudnn: 8
      libraries: [libcublas.so.11, libcudnn_ops_infer.so.8, libcudnn_cnn_infer.so.8]
    - wheel: ctranslate2>=4,<4.5
      cuda: 12
      cudnn: 8
      libraries: [libcublas.so.12, libcudnn_ops_infer.so.8, libcudnn_cnn_infer.so.8]
    - wheel: ctranslate2>=4.5,<4.6.3
      cuda: 12
      cudnn: 9
      libraries: [libcublas.so.12, libcudnn_graph.so.9, libcudnn_ops.so.9, libcudnn_cnn.so.9]
    - wheel: ctranslate2>=4.6.3
      cuda: 12
      libraries: [libcublas.so.12]

# Before 13, CuPy is linked to the driver, so it cannot even be imported on a machine without one.
- names: [cupy, cupy-cuda11x, cupy-cuda12x, cupy-cuda13x]
  gpu: always
  on-gpu: |
    import cupy
    x = cupy.arange(4, dtype="float32").reshape(2, 2)
    # The kernel needs NVRTC and CUDA's headers, the product cuBLAS.
    add_one = cupy.ElementwiseKernel("float32 x", "float32 y", "y = x + 1", "cuenv_add_one")
    y = cupy.matmul(add_one(x), x).get().tolist()
    if y != [[4, 7], [8, 15]]:
        raise RuntimeError("a kernel and a matrix product gave the wrong result %r" % y)
    # cuFFT, cuRAND, cuSOLVER and cuSPARSE each load at their first use.
    from cupyx.scipy import sparse
    for result in (cupy.fft.fft(x), cupy.random.rand(2), cupy.linalg.inv(x), sparse.csr_matrix(x).dot(x)):
        result.get()
  builds:
    - wheel: cupy-cuda11x
      cuda: 11
      libraries: [libcudart.so.11.0, libnvrtc.so.11.2, libcublas.so.11, libcufft.so.10, libcurand.so.10, libcusolver.so.11, libcusparse.so.11]
    - wheel: cupy-cuda12x<14
      cuda: 12
      libraries: [libcudart.so.12, libnvrtc.so.12, libcublas.so.12, libcufft.so.11, libcurand.so.10, libcusolver.so.11, libcusparse.so.12]
    - wheel: cupy-cuda12x>=14
      cuda: 12
      finds-wheels: true
      libraries: [libcudart.so.12, libnvrtc.so.12, libcublas.so.12, libcufft.so.11, libcurand.so.10, libcusolver.so.11, libcusparse.so.12]
    - wheel: cupy-cuda13x<14
      cuda: 13
      libraries: [libcudart.so.13, libnvrtc.so.13, libcublas.so.13, libcufft.so.12, libcurand.so.10, libcusolver.so.12, libcusparse.so.12]
    - wheel: cupy-cuda13x>=14
      cuda: 13
      finds-wheels: true
      libraries: [libcudart.so.13, libnvrtc.so.13, libcublas.so.13, libcufft.so.12, libcurand.so.10, libcusolver.so.12, libcusparse.so.12]

# One wheel holds a library for each of several CUDA versions, and picks the one that matches torch.
- names: [bitsandbytes]
  gpu: always
  on-gpu: |
    import torch
    from bitsandbytes import functional
    x = torch.linspace(-1, 1, 4096, device="cuda")
    packed, state = functional.quantize_blockwise(x)
    y = functional.dequantize_blockwise(packed, state)
    if not (y.is_cuda and (y - x).abs().max().item() < 0.05):
        raise RuntimeError("bitsandbytes did not get its input back from 8-bit quantization on the GPU")

# Up to 1.7.2, faiss-gpu has CUDA linked in and needs only the driver.
- names: [faiss-gpu, faiss-gpu-cu11, faiss-gpu-cu12]
  cpu-twin: faiss-cpu
  gpu: always
  use: |
    import faiss
    if not hasattr(faiss, "StandardGpuResources"):
        raise RuntimeError("faiss has no GPU support: its GPU library did not load, or faiss-cpu has overwritten it")
  on-gpu: |
    import numpy, faiss
    resources = faiss.StandardGpuResources()
    resources.setTempMemory(64 << 20)
    index = faiss.GpuIndexFlatL2(resources, 8)
    points = numpy.eye(8, dtype="float32")
    index.add(points)
    nearest = index.search(points, 1)[1].ravel().tolist()
    if nearest != list(range(8)):
        raise RuntimeError("a search on the GPU found the wrong neighbours %r" % nearest)
  builds:
    - wheel: faiss-gpu>=1.14
      cuda: 12
      finds-wheels: true
      libraries: [libcudart.so.12, libcublas.so.12, libcublasLt.so.12, libcurand.so.10]
    - wheel: faiss-gpu-cu11
      cuda: 11
      finds-wheels: true
      libraries: [libcudart.so.11.0, libcublas.so.11, libcublasLt.so.11]
    - wheel: faiss-gpu-cu12
      cuda: 12
      finds-wheels: true
      libraries: [libcudart.so.12, libcublas.so.12, libcublasLt.so.12]

# One wheel serves several CUDA versions; an extra such as [cu12] brings the compiler libraries.
- names: [numba-cuda]
  gpu: always
  use: |
    from numba import cuda
    cuda.jit
  compiler: [cuda-nvcc-impl, cuda-nvrtc, cuda-cudart]
  on-gpu: &numba |
    import numpy
    from numba import config, cuda
    if config.ENABLE_CUDASIM:
        raise RuntimeError("NUMBA_ENABLE_CUDASIM is set, so numba runs CUDA kernels on the CPU")
    @cuda.jit
    def double(values):
        values[cuda.threadIdx.x] *= 2
    values = cuda.to_device(numpy.arange(4, dtype="float32"))
    double[1, 4](values)
    result = values.copy_to_host().tolist()
    if result != [0, 2, 4, 6]:
        raise RuntimeError("a kernel gave the wrong result %r" % result)

# Beside a framework it is nearly always there for the CPU.
- names: [numba]
  gpu: alone
  compiler: [cuda-nvcc-impl, cuda-nvrtc, cuda-cudart]
  on-gpu: *numba

# This row and the next are for a second framework. The main one has checks of its own.
- names: [tensorflow, tensorflow-gpu]
  gpu: optional
  on-gpu: |
    import os
    os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] = "true"
    import tensorflow as tf
    if tf.test.is_built_with_cuda() and hasattr(tf, "config"):
        tf.compat.v1.enable_eager_execution()
        if not tf.config.experimental.list_physical_devices("GPU"):
            raise RuntimeError("TensorFlow sees no GPU")
        with tf.device("/gpu:0"):
            total = float(tf.reduce_sum(tf.nn.conv2d(tf.ones([1, 4, 4, 2]), tf.ones([3, 3, 2, 2]), 1, "VALID")))
        if total != 144:
            raise RuntimeError("a convolution gave %r instead of 144" % total)
    else:
        raise RuntimeError("this TensorFlow was built without CUDA, or is too old to check")
  builds:
    - wheel: tensorflow>=2.5,<2.14
      cuda: 11
      cudnn: 8
      libraries: &tensorflow-11 [libcudart.so.11.0, libcublas.so.11, libcublasLt.so.11, libcufft.so.10, libcurand.so.10, libcusolver.so.11, libcusparse.so.11, libcudnn.so.8]
    - {wheel: "tensorflow>=2.14,<2.15", cuda: 11, cudnn: 8, finds-wheels: true, libraries: *tensorflow-11}
    - wheel: tensorflow>=2.15,<2.16
      cuda: 12
      cudnn: 8
      finds-wheels: true
      libraries: &tensorflow-12 [libcudart.so.12, libcublas.so.12, libcublasLt.so.12, libcufft.so.11, libcusolver.so.11, libcusparse.so.12, libcudnn.so.8]
    - {wheel: "tensorflow>=2.16,<2.16.2", cuda: 12, cudnn: 8, libraries: *tensorflow-12}
    - {wheel: "tensorflow>=2.16.2,<2.18", cuda: 12, cudnn: 8, finds-wheels: true, libraries: *tensorflow-12}
    - wheel: tensorflow>=2.18
      cuda: 12
      cudnn: 9
      finds-wheels: true
      libraries: [libcudart.so.12, libcublas.so.12, libcublasLt.so.12, libcufft.so.11, libcusolver.so.11, libcusparse.so.12, libcudnn.so.9]

# Its extra brings the libraries, and it finds them by itself.
- names: [jax-cuda11-plugin, jax-cuda12-plugin, jax-cuda13-plugin]
  gpu: always
  use: |
    import jax.numpy
  on-gpu: |
    import os
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax, numpy
    images, filters = jax.device_put([numpy.ones((1, 2, 4, 4), "float32"), numpy.ones((2, 2, 3, 3), "float32")], jax.devices("gpu")[0])
    total = float(jax.lax.conv(images, filters, (1, 1), "VALID").sum())
    if total != 144:
        raise RuntimeError("a convolution gave %r instead of 144" % total)

- names: [transformers]
  use: |
    import importlib.util, os, transformers
    transformers.BertTokenizer
    if transformers.is_torch_available():
        import torch
        config = transformers.BertConfig()
        config.vocab_size = config.hidden_size = config.intermediate_size = 8
        config.num_hidden_layers = config.num_attention_heads = 1
        transformers.BertModel(config)(torch.tensor([[1, 2]]))
    # With USE_TF or USE_TORCH, the user may have turned torch off on purpose.
    elif importlib.util.find_spec("torch") and not {"USE_TF", "USE_TORCH"} & set(os.environ):
        import torch
        raise RuntimeError("transformers %s has disabled torch %s, so no model can be loaded"
                           % (transformers.__version__, torch.__version__))

- names: [diffusers]
  use: |
    import diffusers
    # Naming a class imports it. Without torch or transformers it is a harmless placeholder.
    for name in ("DiffusionPipeline", "UNet2DModel", "AutoencoderKL", "StableDiffusionPipeline"):
        if name in dir(diffusers):
            getattr(diffusers, name)

- names: [peft]
  use: |
    import peft, transformers
    # Adding an adapter is what imports the installed quantization packages.
    if hasattr(peft, "LoraConfig"):
        config = transformers.BertConfig(vocab_size=8, hidden_size=8, intermediate_size=8,
                                         num_hidden_layers=1, num_attention_heads=1)
        lora = peft.LoraConfig(task_type="SEQ_CLS", r=2, lora_alpha=2, lora_dropout=0.0,
                               target_modules=["query", "value"])
        peft.get_peft_model(transformers.BertForSequenceClassification(config), lora)

# Making a Trainer would look for a cluster and might start MPI.
- names: [pytorch-lightning]
  use: |
    from pytorch_lightning import Trainer

# Recent releases import without FFmpeg, and fail at the first video.
- names: [torchcodec]
  use: |
    import torchcodec.decoders
    core = getattr(torchcodec, "_core", None) or torchcodec.decoders._core
    core.get_ffmpeg_library_versions()

- names: [librosa]
  use: |
    import librosa
    librosa.filters.mel(sr=16000, n_fft=512, n_mels=8)

- names: [soundfile, pysoundfile]
  use: |
    import io, soundfile
    wav = io.BytesIO()
    soundfile.write(wav, [0.0] * 8, 8000, format="WAV")
    wav.seek(0)
    soundfile.read(wav)

- names: [scikit-image]
  use: |
    import numpy
    from skimage import measure, transform
    transform.resize(numpy.eye(4), (2, 2), mode="reflect")
    measure.label(numpy.eye(4, dtype="uint8"))

# Loads the MPI library without starting it, which could hang or abort outside mpirun.
- names: [mpi4py]
  use: |
    import mpi4py
    mpi4py.rc.initialize = False
    mpi4py.rc.finalize = False
    from mpi4py import MPI
    MPI.Get_version()
