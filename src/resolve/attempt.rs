//! One try at locking one platform by one route.

use rattler_conda_types::Subdir;

use crate::{
    model::{
        code::Code,
        cuda::CudaVersion,
        error::Result,
        errors::conflict::Conflict,
        framework,
        inference::Asked,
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
    /// Whether `previous` was locked for the same requests but for pip's, and none of it is to be updated.
    pub only_pip_changed: bool,
    /// Another variant's solution, whose versions are taken for the rest wherever they can be.
    pub sibling: &'a Locked,
}

impl<'a> Attempt<'a> {
    pub fn context(&self) -> &'a Context {
        self.toolbox.context
    }

    pub fn manifest(&self) -> &'a Manifest {
        &self.inputs.manifest
    }

    pub fn asked(&self) -> Asked<'a> {
        self.inputs.asked(self.platform)
    }

    pub fn cuda(&self) -> Option<CudaVersion> {
        self.template.map_or_else(|| self.asked().required_cuda(), |template| template.cuda)
    }

    /// Whether no CUDA is wanted at all: the template is a CPU build, or the platform has none.
    pub fn is_without_cuda(&self) -> bool {
        self.template.is_some_and(Template::is_for_cpu) || self.platform.is_osx()
    }

    pub fn target(&self) -> Target {
        let accelerator = match self.cuda() {
            _ if self.is_without_cuda() => Accelerator::NoCuda,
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
        input.requirements = self.asked().of_pip().cloned().collect();
        // Only that index writes the CUDA into a version; the same build from elsewhere does not.
        let cuda = self.cuda();
        for requirement in &mut input.requirements {
            let is_on_index = !requirement.is_direct() && requirement.name().is_some_and(framework::is_on_torch_index);
            if is_on_index && cuda.is_some() && CudaVersion::in_tag(requirement.as_str()) == cuda {
                *requirement = requirement
                    .rewritten(&regex!(r"\+cu[0-9]+").replace(requirement.as_str(), "").replace("===", "=="))?;
            }
        }
        input.requirements.extend(self.recipe.pip.iter().cloned());
        Ok(input)
    }

    /// The note for a companion that has no build on this route; an error if the user lists it.
    pub fn leave_out(&self, name: &str) -> Result<Note> {
        let asked = self.asked();
        if asked.in_conda(&[name]).is_some() || asked.in_pip(&[name]).is_some_and(|listed| !listed.is_direct()) {
            return Err(Conflict::NoCompanion { name: name.into(), route: self.recipe.route }.into());
        }
        Ok(self.left_out_note(name))
    }

    pub fn left_out_note(&self, name: &str) -> Note {
        let message = format!("{name} is left out: the {} route has no build of it that matches", self.recipe.route);
        Note::new(Code::CompanionMissing, message)
    }
}
