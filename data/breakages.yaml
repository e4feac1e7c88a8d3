# Confirmed ways in which packages break each other, or miss a system library.
#
#   package  a pip requirement that matches the releases that break
#   bound    the pip requirement that prevents the fault
#   sign     a plain, case-sensitive part of the Python error's text
#   conda    the conda-forge packages that hold a missing library
#   apt      the Debian packages that hold it
#   why      one sentence for the user
#
# Compiled by a model in December 2026, on Linux x86-64. Each row was confirmed by running the releases on either side
# of its edge, or by reading their source; releases between two that agree were sampled. Each library was found in its
# conda-forge package.

# 1. package + bound: applied while solving, if the bounded package is in the environment anyway.

# transformers and diffusers do not require torch, and often stop working before the minimum that they state.
# These edges are where small GPT-2 and Llama models stop running, and where diffusers' UNet and VAE stop importing.
- {package: "torch<2.1", bound: "transformers<4.50", why: "transformers 4.50 and later need torch 2.1"}
- {package: "torch<2.2", bound: "transformers<4.56", why: "transformers 4.56 and later need torch 2.2"}
- {package: "torch<2.4", bound: "transformers<5", why: "transformers 5 needs torch 2.4"}
- {package: "torch<2.5", bound: "transformers<5.8", why: "transformers 5.8 and later need torch 2.5"}
- {package: "torch<2.6", bound: "transformers<5.19", why: "transformers 5.19 and later need torch 2.6"}
- {package: "torch<2.1", bound: "diffusers<0.32", why: "diffusers 0.32 and later use float8 types, which came with torch 2.1"}
- {package: "torch<2.3", bound: "diffusers<0.36", why: "diffusers 0.36 uses torch.xpu, which came with torch 2.3"}
- {package: "torch<2.4", bound: "diffusers<0.39", why: "diffusers 0.39 imports flex attention, which this torch lacks"}
- {package: "torch==2.4.*", bound: "diffusers<0.37", why: "diffusers 0.37 and later define operators that torch 2.4 rejects"}
- {package: "torch<2.6", bound: "diffusers<0.41", why: "diffusers 0.41 and later need torch 2.6"}

# Hugging Face's libraries among themselves.
- {package: "diffusers>=0.3,<0.29", bound: "huggingface-hub<0.26", why: "huggingface-hub 0.26 removed cached_download, which this diffusers imports"}
- {package: "sentence-transformers>=2,<2.3", bound: "huggingface-hub<0.26", why: "huggingface-hub 0.26 removed cached_download, which this sentence-transformers imports"}
- {package: "gradio>=4.9,<5.7.1", bound: "huggingface-hub<1", why: "huggingface-hub 1.0 removed HfFolder, which this gradio imports"}
- {package: "datasets>=1,<2.14.7", bound: "pyarrow<21", why: "pyarrow 21 removed PyExtensionType, which this datasets uses"}
- {package: "datasets>=2.10,<2.14.5", bound: "fsspec<2023.10", why: "this datasets cannot load any data set with fsspec 2023.10 or later"}
- {package: "peft>=0.14", bound: "transformers>=4.43", why: "this peft imports EncoderDecoderCache, which transformers exports from 4.43"}
- {package: "peft>=0.16,<0.18", bound: "transformers>=4.44,<5", why: "this peft imports HybridCache, which transformers exports from 4.44 and removed in 5"}
- {package: "peft>=0.15", bound: "accelerate>=0.32", why: "this peft imports clear_device_cache, which came with accelerate 0.32"}
- {package: "trl>=0.4,<0.8", bound: "transformers<4.39", why: "transformers 4.39 removed top_k_top_p_filtering, which this trl imports"}

# Compiled for NumPy 1, with no upper bound on it.
- {package: "opencv-python<4.10.0.84", bound: "numpy<2", why: "this opencv-python was built for NumPy 1"}
- {package: "opencv-python-headless<4.10.0.84", bound: "numpy<2", why: "this opencv-python-headless was built for NumPy 1"}
- {package: "opencv-contrib-python<4.10.0.84", bound: "numpy<2", why: "this opencv-contrib-python was built for NumPy 1"}
- {package: "pandas<2.1.2", bound: "numpy<2", why: "this pandas was built for NumPy 1"}
- {package: "pyarrow<15", bound: "numpy<2", why: "this pyarrow was built for NumPy 1"}
- {package: "scikit-learn<1.3.1", bound: "numpy<2", why: "this scikit-learn was built for NumPy 1"}
- {package: "scikit-image<0.23", bound: "numpy<2", why: "this scikit-image was built for NumPy 1"}
- {package: "h5py<3.11", bound: "numpy<2", why: "this h5py was built for NumPy 1"}
- {package: "faiss-cpu<=1.8.0", bound: "numpy<2", why: "this faiss-cpu was built for NumPy 1"}
- {package: "onnxruntime<1.18.1", bound: "numpy<2", why: "this onnxruntime was built for NumPy 1"}

# Names that NumPy removed.
- {package: "imgaug==0.4.0", bound: "numpy<2", why: "NumPy 2 removed np.sctypes, which imgaug uses"}
- {package: "wandb>=0.12.12,<0.17.2", bound: "numpy<2", why: "NumPy 2 removed np.float_, which this wandb uses"}
- {package: "pyannote-audio>=2.1.1,<3.3.1", bound: "numpy<2", why: "NumPy 2 removed np.NaN, which this pyannote.audio uses"}
- {package: "librosa>=0.6,<0.8", bound: "numpy<1.24", why: "NumPy 1.24 removed np.long, which the old numba that this librosa needs uses"}
- {package: "librosa==0.8.*", bound: "numpy<1.24", why: "NumPy 1.24 removed np.complex, which this librosa uses"}
- {package: "tensorboard>=2,<2.6", bound: "numpy<1.24", why: "NumPy 1.24 removed np.object, which this tensorboard uses"}

# Code generated for protobuf 3.
- {package: "tensorboard>=1.14,<2.9.1", bound: "protobuf<3.21", why: "protobuf 4 and later refuse this tensorboard's generated code"}
- {package: "tensorboardx>=1.8,<2.5.1", bound: "protobuf<3.21", why: "protobuf 4 and later refuse this tensorboardX's generated code"}
- {package: "wandb>=0.11,<0.12.17", bound: "protobuf<3.21", why: "protobuf 4 and later refuse this wandb's generated code"}
- {package: "onnx>=1.8.1,<1.12", bound: "protobuf<3.21", why: "protobuf 4 and later refuse this onnx's generated code"}

# pkg_resources.
- {package: "librosa>=0.8.1,<0.10.2", bound: "setuptools<82", why: "setuptools 82 removed pkg_resources, which this librosa imports"}
- {package: "pytorch-lightning>=1.2,<2.4", bound: "setuptools<82", why: "setuptools 82 removed pkg_resources, which this pytorch-lightning imports"}
- {package: "torchmetrics>=0.3,<1", bound: "setuptools<82", why: "setuptools 82 removed pkg_resources, which this torchmetrics imports"}
- {package: "tensorboard>=2,<2.21", bound: "setuptools<82", why: "setuptools 82 removed pkg_resources, which this tensorboard needs to start"}

# Others.
- {package: "librosa>=0.6,<0.8", bound: "numba<0.50", why: "numba 0.50 removed numba.decorators, which this librosa imports"}
- {package: "gensim>=4.2,<=4.3.2", bound: "scipy<1.13", why: "SciPy 1.13 removed scipy.linalg.triu, which this gensim imports"}
- {package: "pytorch-lightning>=1.3,<1.5", bound: "torchmetrics<0.8", why: "torchmetrics 0.8 removed get_num_classes, which this pytorch-lightning imports"}
- {package: "seaborn>=0.9,<0.12", bound: "matplotlib<3.9", why: "Matplotlib 3.9 removed register_cmap, which this seaborn calls"}
- {package: "openai>=1,<1.55.3", bound: "httpx<0.28", why: "httpx 0.28 removed the proxies argument, so this openai cannot make a client"}
- {package: "jinja2>=2.10,<3", bound: "markupsafe<2.1", why: "MarkupSafe 2.1 removed soft_unicode, which this Jinja2 imports"}
- {package: "flask>=2,<2.2.4", bound: "werkzeug<3", why: "Werkzeug 3 removed url_quote, which this Flask imports"}

# 2. sign + bound: recognised after an import has failed.

- {sign: "cannot import name 'gcd' from 'fractions'", bound: "python<3.9", why: "Python 3.9 removed fractions.gcd"}
- {sign: "cannot import name 'Mapping' from 'collections'", bound: "python<3.10", why: "Python 3.10 removed collections.Mapping"}
- {sign: "cannot import name 'MutableMapping' from 'collections'", bound: "python<3.10", why: "Python 3.10 removed collections.MutableMapping"}
- {sign: "cannot import name 'Iterable' from 'collections'", bound: "python<3.10", why: "Python 3.10 removed collections.Iterable"}
- {sign: "cannot import name 'Sequence' from 'collections'", bound: "python<3.10", why: "Python 3.10 removed collections.Sequence"}
- {sign: "module 'collections' has no attribute 'MutableMapping'", bound: "python<3.10", why: "Python 3.10 removed collections.MutableMapping"}
- {sign: "module 'inspect' has no attribute 'getargspec'", bound: "python<3.11", why: "Python 3.11 removed inspect.getargspec"}
- {sign: "cannot import name 'getargspec' from 'inspect'", bound: "python<3.11", why: "Python 3.11 removed inspect.getargspec"}
- {sign: "mutable default <class 'hydra.conf.", bound: "python<3.11", why: "Python 3.11 rejects the dataclass defaults of this hydra-core"}
- {sign: "No module named 'imp'", bound: "python<3.12", why: "Python 3.12 removed the imp module"}
- {sign: "module 'pkgutil' has no attribute 'ImpImporter'", bound: "python<3.12", why: "Python 3.12 removed pkgutil.ImpImporter"}
- {sign: "No module named 'pyaudioop'", bound: "python<3.13", why: "Python 3.13 removed the audioop module, which pydub needs"}
- {sign: "No module named 'cgi'", bound: "python<3.13", why: "Python 3.13 removed the cgi module"}
- {sign: "No module named 'imghdr'", bound: "python<3.13", why: "Python 3.13 removed the imghdr module"}

- {sign: "cannot import name 'container_abcs' from 'torch._six'", bound: "torch<1.9", why: "torch 1.9 removed torch._six.container_abcs"}
- {sign: "No module named 'torch._six'", bound: "torch<2", why: "torch 2.0 removed torch._six"}
- {sign: "No module named 'torchvision.models.utils'", bound: "torchvision<0.11", why: "torchvision 0.11 removed torchvision.models.utils"}
- {sign: "No module named 'torchvision.transforms.functional_tensor'", bound: "torchvision<0.17", why: "torchvision 0.17 removed transforms.functional_tensor"}
- {sign: "module 'torchaudio' has no attribute 'list_audio_backends'", bound: "torchaudio<2.9", why: "torchaudio 2.9 removed list_audio_backends"}
- {sign: "module 'torchaudio' has no attribute 'set_audio_backend'", bound: "torchaudio<2.9", why: "torchaudio 2.9 removed set_audio_backend"}
- {sign: "module 'torchaudio' has no attribute 'AudioMetaData'", bound: "torchaudio<2.9", why: "torchaudio 2.9 removed AudioMetaData"}

- {sign: "module 'numpy' has no attribute 'float'", bound: "numpy<1.24", why: "NumPy 1.24 removed np.float"}
- {sign: "module 'numpy' has no attribute 'int'", bound: "numpy<1.24", why: "NumPy 1.24 removed np.int"}
- {sign: "module 'numpy' has no attribute 'object'", bound: "numpy<1.24", why: "NumPy 1.24 removed np.object"}
- {sign: "was removed in the NumPy 2.0 release", bound: "numpy<2", why: "NumPy 2 removed a name that this code uses"}
- {sign: "numpy.dtype size changed, may indicate binary incompatibility. Expected 96 from C header, got 88", bound: "numpy<2", why: "a package was built for NumPy 1"}
- {sign: "cannot import name 'triu' from 'scipy.linalg", bound: "scipy<1.13", why: "SciPy 1.13 removed scipy.linalg.triu"}
- {sign: "cannot import name 'kaiser' from 'scipy.signal'", bound: "scipy<1.13", why: "SciPy 1.13 removed scipy.signal.kaiser"}
- {sign: "cannot import name 'simps' from 'scipy.integrate'", bound: "scipy<1.14", why: "SciPy 1.14 removed scipy.integrate.simps"}
- {sign: "No module named 'numba.decorators'", bound: "numba<0.50", why: "numba 0.50 removed numba.decorators"}
- {sign: "module 'PIL.Image' has no attribute 'ANTIALIAS'", bound: "pillow<10", why: "Pillow 10 removed Image.ANTIALIAS"}
- {sign: "module 'PIL.Image' has no attribute 'LINEAR'", bound: "pillow<10", why: "Pillow 10 removed Image.LINEAR"}
- {sign: "Descriptors cannot be created directly", bound: "protobuf<3.21", why: "protobuf 4 and later refuse code generated for an older protobuf"}
- {sign: "Descriptors cannot not be created directly", bound: "protobuf<3.21", why: "protobuf 4 and later refuse code generated for an older protobuf"}
- {sign: "cannot import name 'cached_download' from 'huggingface_hub'", bound: "huggingface-hub<0.26", why: "huggingface-hub 0.26 removed cached_download"}
- {sign: "cannot import name 'HfFolder' from 'huggingface_hub'", bound: "huggingface-hub<1", why: "huggingface-hub 1.0 removed HfFolder"}
- {sign: "cannot import name 'AdamW' from 'transformers'", bound: "transformers<4.50", why: "transformers 4.50 removed its AdamW"}
- {sign: "cannot import name 'top_k_top_p_filtering' from 'transformers'", bound: "transformers<4.39", why: "transformers 4.39 removed top_k_top_p_filtering"}
- {sign: "No module named 'moviepy.editor'", bound: "moviepy<2", why: "MoviePy 2 removed moviepy.editor"}

# 3. sign + conda + apt: a missing system library.

# OpenCV asks for GLib right after OpenGL, so the first row brings both.
- {sign: "libGL.so.1: cannot open shared object file", conda: [libgl, libglib], apt: "libgl1 libglib2.0-0", why: "the OpenGL library is missing"}
- {sign: "libEGL.so.1: cannot open shared object file", conda: [libegl], apt: "libegl1", why: "the EGL library is missing"}
- {sign: "libOpenGL.so.0: cannot open shared object file", conda: [libopengl], apt: "libopengl0", why: "the OpenGL library is missing"}
- {sign: "libGLU.so.1: cannot open shared object file", conda: [libglu], apt: "libglu1-mesa", why: "the OpenGL utility library is missing"}
# conda-forge's mesalib has no OSMesa from 25.1.
- {sign: "libOSMesa.so.8: cannot open shared object file", conda: ["mesalib <25.1"], apt: "libosmesa6", why: "the off-screen renderer OSMesa is missing"}
- {sign: "libgthread-2.0.so.0: cannot open shared object file", conda: [libglib], apt: "libglib2.0-0", why: "the GLib library is missing"}
- {sign: "libglib-2.0.so.0: cannot open shared object file", conda: [libglib], apt: "libglib2.0-0", why: "the GLib library is missing"}
- {sign: "libSM.so.6: cannot open shared object file", conda: [xorg-libsm, xorg-libxext, xorg-libxrender], apt: "libsm6 libxext6 libxrender1", why: "the X11 session library is missing"}
- {sign: "libXext.so.6: cannot open shared object file", conda: [xorg-libxext], apt: "libxext6", why: "the X11 extension library is missing"}
- {sign: "libXrender.so.1: cannot open shared object file", conda: [xorg-libxrender], apt: "libxrender1", why: "the X11 rendering library is missing"}
- {sign: "libX11.so.6: cannot open shared object file", conda: [xorg-libx11], apt: "libx11-6", why: "the X11 library is missing"}
- {sign: "libxcb.so.1: cannot open shared object file", conda: [libxcb], apt: "libxcb1", why: "the X11 protocol library is missing"}
- {sign: "libxkbcommon.so.0: cannot open shared object file", conda: [libxkbcommon], apt: "libxkbcommon0", why: "the keyboard library xkbcommon is missing"}

# libgomp holds the file, and _openmp_mutex the link with this name.
- {sign: "libgomp.so.1: cannot open shared object file", conda: [libgomp, _openmp_mutex], apt: "libgomp1", why: "the OpenMP library is missing"}
- {sign: "libnuma.so.1: cannot open shared object file", conda: [libnuma], apt: "libnuma1", why: "the NUMA library is missing"}
- {sign: "libusb-1.0.so.0: cannot open shared object file", conda: [libusb], apt: "libusb-1.0-0", why: "the USB library is missing"}
- {sign: "cannot load MPI library", conda: [mpich], apt: "libopenmpi-dev", why: "mpi4py needs an MPI library, and none is installed"}

- {sign: "sndfile library not found", conda: [libsndfile], apt: "libsndfile1", why: "soundfile needs libsndfile, which is missing"}
- {sign: "cannot load library 'libsndfile.so'", conda: [libsndfile], apt: "libsndfile1", why: "soundfile needs libsndfile, which is missing"}
- {sign: "libsndfile.so.1: cannot open shared object file", conda: [libsndfile], apt: "libsndfile1", why: "the audio library libsndfile is missing"}
- {sign: "libsox.so: cannot open shared object file", conda: [sox], apt: "libsox-dev", why: "the audio library SoX is missing"}
- {sign: "PortAudio library not found", conda: [portaudio], apt: "libportaudio2", why: "sounddevice needs PortAudio, which is missing"}
- {package: "torchcodec<0.8", sign: "Could not load libtorchcodec", conda: ["ffmpeg >=4,<8"], apt: "ffmpeg", why: "this torchcodec needs the libraries of FFmpeg 4 to 7"}
- {package: "torchcodec>=0.8,<0.16", sign: "Could not load libtorchcodec", conda: ["ffmpeg >=4,<9"], apt: "ffmpeg", why: "this torchcodec needs the libraries of FFmpeg 4 to 8"}
- {package: "torchcodec>=0.16", sign: "Could not load libtorchcodec", conda: ["ffmpeg >=4,<10"], apt: "ffmpeg", why: "this torchcodec needs the libraries of FFmpeg 4 to 9"}

- {sign: "failed to find libmagic", conda: [libmagic], apt: "libmagic1", why: "python-magic needs libmagic, which is missing"}
- {sign: "Unable to find zbar shared library", conda: [zbar], apt: "libzbar0", why: "pyzbar needs the ZBar library, which is missing"}
- {sign: 'no library called "cairo', conda: [cairo], apt: "libcairo2", why: "cairocffi needs the cairo library, which is missing"}
- {sign: "libcairo.so.2: cannot open shared object file", conda: [cairo], apt: "libcairo2", why: "the cairo library is missing"}
- {sign: "MagickWand shared library not found", conda: [imagemagick], apt: "libmagickwand-dev", why: "Wand needs ImageMagick, which is missing"}
- {sign: "Couldn't locate OpenSlide shared library", conda: [openslide], apt: "libopenslide0", why: "openslide-python needs the OpenSlide library, which is missing"}
- {sign: "Unable to locate turbojpeg library", conda: [libjpeg-turbo], apt: "libturbojpeg0", why: "PyTurboJPEG needs libjpeg-turbo, which is missing"}
