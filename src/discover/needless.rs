//! The packages in another tool's file that a manifest is better without, whether conda or pip was to install them.

use rattler_conda_types::Subdir;

use crate::{
    model::{framework, plumbing, template::Template, version::Version},
    regex,
};

pub struct Needless<'a> {
    pub template: Option<&'a Template>,
    pub platform: Subdir,
    pub is_export: bool,
}

impl Needless<'_> {
    /// Why this package need not be listed, if so.
    pub fn reason(&self, name: &str, pin: Option<Version>) -> Option<String> {
        if is_for_another_system(name, self.platform) {
            return Some("it belongs to another operating system".into());
        }
        if self.is_export && plumbing::must_be_current(name) && !regex!(r"^(gcc|gxx|gfortran|certifi)").is_match(name) {
            return Some("it has to suit today's system".into());
        }
        if is_anacondas(name) {
            return Some("it belongs to Anaconda's `defaults` channel, or to the author's system".into());
        }
        let template = self.template?;
        let framework = template.framework.as_ref()?;
        if name == "cpuonly" {
            return Some("it would force a build without CUDA".into());
        }
        let is_jaxs =
            name.starts_with("jax-cuda") || (name == "jaxlib" && pin.is_none_or(|pin| pin == framework.version));
        let is_provided = framework::packages_of(&framework.name).contains(&name)
            || (is_jaxs && framework.name == framework::JAX)
            || is_cuda_runtime(name)
            || (self.is_export && is_toolkit_part(name));
        is_provided.then(|| "the template provides it".into())
    }

    /// For a companion of the template's torch, why its name alone is enough. Listed, it cannot be left out.
    pub fn version_reason(&self, name: &str) -> Option<String> {
        Some(format!(
            "the template provides {name} {}, which matches its torch and CUDA",
            self.template?.companion(name)?
        ))
    }
}

fn is_for_another_system(name: &str, platform: Subdir) -> bool {
    let pattern = if platform.is_windows() {
        regex!(concat!(
            r"^(libgcc|libstdcxx|libgomp|libgfortran|ld_impl|sysroot_|readline$|ncurses$|libedit$|libuuid$|libnsl$",
            r"|dbus$|triton$|nvidia-nccl|appnope$|libcxx|.*_linux-64$)"
        ))
    } else {
        regex!(concat!(
            r"^(vc$|vc14|vs20[0-9]{2}|ucrt$|m2w64-|m2-|msys2-|icc[-_]rt$|pywin|pypiwin|win[-_]|wincertstore$|winpty$",
            r"|libwinpthread$|comtypes$|menuinst$|console_shortcut$|powershell_shortcut$|.*-windows$|appnope$",
            r"|appscript$|libcxx|python\.app$|.*_(osx|win)-64$)"
        ))
    };
    pattern.is_match(name)
}

fn is_anacondas(name: &str) -> bool {
    let pattern = regex!(concat!(
        r"^(_|anaconda|conda($|-(env|build|verify|package|content|libmamba))|navigator-updater$|clyent$",
        r"|mkl[-_](fft|random|service)$|numpy-base$|intel-openmp$|pkg-resources$)"
    ));
    pattern.is_match(name)
}

fn is_cuda_runtime(name: &str) -> bool {
    let pattern = regex!(concat!(
        r"^(cudatoolkit|cudnn|pytorch-cuda|pytorch-mutex|cuda-version|cuda[0-9]{2,3}|torchtriton|libtorch",
        r"|nvidia-(cu|nccl|nvjit|nvtx|nvshmem).*-cu1[0-9])$"
    ));
    pattern.is_match(name)
}

fn is_toolkit_part(name: &str) -> bool {
    let pattern = regex!(concat!(
        r"^(cuda($|-)|libcu(blas|fft|file|rand|solver|sparse)|libn(pp|vjpeg|vjitlink|vfatbin)|nccl$|magma|nsight",
        r"|gds-tools$|cupti$|mkl$|blas$|tensorflow-base$)"
    ));
    pattern.is_match(name) && name != "cuda-python"
}
