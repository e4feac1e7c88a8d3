//! One try at locking one platform by one route.

use rattler_conda_types::Subdir;

use crate::{
    model::{
        code::Code,
        cuda::CudaVersion,
        error::Result,
        framework,
        inputs::Inputs,
        lock::{Locked, Note},
        manifest::Manifest,
        pip_input::PipInput,
        target::{self, Accelerator, Target},
        template::{Bounds, Recipe, Template},
    },
    regex,
    resolve::toolbox::Toolbox,
    sources::{context::Context, settings::addresses::Sources},
};

#[derive(Clone, Copy)]
pub struct Attempt<'a> {
    pub toolbox: Toolbox<'a>,
    pub sources: &'a Sources,
    pub inputs: &'a Inputs,
    pub template: Option<&'a Template>,
    pub recipe: &'a Recipe,
    pub platform: Subdir,
    /// The packages to keep where nothing forces a change.
    pub previous: &'a Locked,
}

impl<'a> Attempt<'a> {
    pub fn context(&self) -> &'a Context {
        self.toolbox.context
    }

    pub fn manifest(&self) -> &'a Manifest {
        &self.inputs.manifest
    }

    pub fn cuda(&self) -> Option<CudaVersion> {
        self.template.map(|template| template.cuda).or_else(|| self.inputs.required_cuda())
    }

    pub fn target(&self) -> Target {
        let accelerator = match self.cuda() {
            cuda if self.manifest().asks_for_cpu() => Accelerator::Cpu { beside_cuda: cuda },
            Some(cuda) => Accelerator::Cuda(cuda),
            None => Accelerator::AnyCuda,
        };
        let glibc = self.manifest().glibc.as_ref().or(self.template.map(|template| &template.glibc));
        Target { platform: self.platform, accelerator, glibc: glibc.cloned().unwrap_or_else(target::usual_glibc) }
    }

    pub fn bounds(&self) -> Bounds {
        self.inputs.bounds_to_apply(&self.recipe.bounds)
    }

    /// The user's pip lines and the recipe's, less what concerns the PyTorch wheel index.
    pub fn pip_input(&self) -> Result<PipInput> {
        let mut input = self.inputs.pip.clone().without_torch_index();
        input.requirements.retain(|requirement| requirement.applies_on(self.platform));
        // Only that index writes the CUDA into a version; the same build from elsewhere does not.
        let cuda = self.cuda();
        for requirement in &mut input.requirements {
            let is_family =
                !requirement.is_direct() && framework::TORCH_FAMILY.iter().any(|name| requirement.is_named(name));
            if is_family && CudaVersion::in_tag(requirement.as_str()) == cuda {
                *requirement = requirement
                    .rewritten(&regex!(r"\+cu[0-9]+").replace(requirement.as_str(), "").replace("===", "=="))?;
            }
        }
        input.requirements.extend(self.recipe.pip.iter().cloned());
        Ok(input)
    }

    pub fn companion_left_out(&self, name: &str) -> Note {
        Note::new(
            Code::CompanionMissing,
            format!("{name} is left out: the {} route has no build of it that matches", self.recipe.route),
        )
    }
}
