//! Which framework and which CUDA a set of requirements means. This is the one place that infers them.

use rattler_conda_types::Subdir;

use crate::model::{
    conda_requirement::CondaRequirement,
    cuda::CudaVersion,
    framework,
    manifest::Manifest,
    pip_input::{self, PipInput},
    pip_requirement::PipRequirement,
    version::Version,
};

#[derive(Clone, Copy)]
pub struct Asked<'a> {
    pub manifest: &'a Manifest,
    pub pip: &'a PipInput,
    /// A requirement whose marker is for another platform, or another Python, tells nothing.
    pub platform: Subdir,
}

/// The main framework, and the requirements that ask for it.
pub struct FrameworkEntry<'a> {
    pub name: &'static str,
    pub conda: Option<&'a CondaRequirement>,
    pub pip: Option<&'a PipRequirement>,
}

impl FrameworkEntry<'_> {
    /// pip runs last, so its pin is the one that the author ended up with.
    pub fn pip_decides(&self) -> bool {
        let has_conda_version = self.conda.is_some_and(|asked| asked.versions().is_some());
        self.pip.is_some_and(|asked| asked.pin().is_some() || !has_conda_version)
    }
}

/// Something in the requirements that tells the CUDA.
#[derive(Debug, PartialEq)]
pub struct CudaClue {
    pub cuda: CudaVersion,
    /// The words to show for it.
    pub source: String,
    pub strength: Strength,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Strength {
    /// It asks for that CUDA, so a solve must honour it.
    Required,
    /// It shows what the author had, which is enough to choose a template.
    Suggested,
}

impl<'a> Asked<'a> {
    /// The last requirement for the first of these names that has one.
    pub fn in_conda(self, names: &[&str]) -> Option<&'a CondaRequirement> {
        names.iter().find_map(|name| self.manifest.conda.iter().rfind(|asked| asked.name() == *name))
    }

    pub fn of_pip(self) -> impl DoubleEndedIterator<Item = &'a PipRequirement> {
        let python = self.manifest.python_pin();
        self.pip.requirements.iter().filter(move |asked| asked.applies_on(self.platform, python.as_ref()))
    }

    pub fn in_pip(self, names: &[&str]) -> Option<&'a PipRequirement> {
        names.iter().find_map(|name| self.of_pip().rfind(|asked| asked.likely_name().as_deref() == Some(name)))
    }

    pub fn framework(self) -> Option<FrameworkEntry<'a>> {
        let is_listed = |names: &[&str]| self.in_conda(names).is_some() || self.in_pip(names).is_some();
        let name = framework::ALL.into_iter().find(|name| {
            is_listed(framework::packages_of(name))
                || (*name == framework::TORCH && is_listed(&framework::TORCH_FAMILY))
        })?;
        let packages = framework::packages_of(name);
        Some(FrameworkEntry { name, conda: self.in_conda(packages), pip: self.in_pip(packages) })
    }

    /// Whether no Python is pinned, though it decides which line for a framework applies.
    pub fn framework_depends_on_python(self) -> bool {
        let is_framework = |name: String| framework::is_part(&name) || framework::TORCH_FAMILY.contains(&name.as_str());
        self.manifest.python_pin().is_none_or(|pin| pin.numbers().len() < 2)
            && self
                .of_pip()
                .any(|asked| asked.likely_name().is_some_and(is_framework) && asked.depends_on_python(self.platform))
    }

    pub fn likely_cuda(self) -> Option<CudaClue> {
        self.cuda_clues().into_iter().next()
    }

    pub fn required_cuda(self) -> Option<CudaVersion> {
        self.cuda_clues().into_iter().find(|clue| clue.strength == Strength::Required).map(|clue| clue.cuda.series())
    }

    /// The most telling first.
    fn cuda_clues(self) -> Vec<CudaClue> {
        let mut clues = Vec::new();
        let mut add = |strength, source: &str, cuda: Option<CudaVersion>| {
            clues.extend(cuda.map(|cuda| CudaClue { cuda, source: source.into(), strength }));
        };
        let entry = self.framework();
        let index =
            self.pip.pages().filter(|url| pip_input::is_torch_index(url)).find_map(|url| CudaVersion::in_tag(url));

        add(Strength::Required, "`cuda:`", self.manifest.cuda_version());
        if let Some(asked) = entry.as_ref().and_then(|entry| entry.pip) {
            add(Strength::Suggested, asked.as_str(), CudaVersion::in_name(asked.as_str()));
        }
        for torch in self.of_pip().filter(|asked| asked.is_named(framework::TORCH)) {
            add(Strength::Required, torch.as_str(), CudaVersion::in_tag(torch.as_str()));
        }
        if entry.as_ref().is_some_and(FrameworkEntry::pip_decides) {
            add(Strength::Suggested, "its index URL", index);
        }
        if let Some(asked) = entry.and_then(|entry| entry.conda) {
            add(Strength::Suggested, asked.as_str(), asked.build().and_then(|build| CudaVersion::in_name(&build)));
        }
        for runtime in framework::CUDA_RUNTIMES.iter().filter_map(|name| self.in_conda(&[name])) {
            add(Strength::Required, runtime.as_str(), runtime.pin().and_then(|pin| cuda_in_pin(&pin)));
        }
        add(Strength::Required, "its index URL", index);
        let in_pip = self.of_pip().map(PipRequirement::as_str);
        let in_conda = self.manifest.conda.iter().map(CondaRequirement::as_str);
        for text in in_pip.chain(in_conda).chain(self.pip.pages().map(String::as_str)) {
            add(Strength::Suggested, text, CudaVersion::in_name(text));
        }
        clues
    }
}

fn cuda_in_pin(pin: &Version) -> Option<CudaVersion> {
    match *pin.numbers() {
        [] => None,
        [major] => Some(CudaVersion::any_minor(major)),
        [major, minor, ..] => Some(CudaVersion::new(major, minor)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CU116_INDEX: Option<&str> = Some("https://pytorch.test/whl/cu116");

    /// The likely and the required CUDA.
    fn infer(conda: &[&str], pip: &[&str], index: Option<&str>) -> [Option<String>; 2] {
        let manifest = Manifest {
            conda: conda.iter().map(|text| CondaRequirement::parse(text).unwrap()).collect(),
            ..Manifest::default()
        };
        let requirements = pip.iter().map(|text| PipRequirement::parse(text).unwrap()).collect();
        let pip = PipInput { requirements, index: index.map(String::from), ..PipInput::default() };
        let asked = Asked { manifest: &manifest, pip: &pip, platform: Subdir::Linux64 };
        [asked.likely_cuda().map(|clue| clue.cuda), asked.required_cuda()].map(|cuda| cuda.map(|cuda| cuda.to_string()))
    }

    #[test]
    fn the_most_telling_clue_wins_and_only_a_demand_binds_the_solve() {
        for (found, likely, required) in [
            (infer(&["cudatoolkit=10.2"], &["torch==1.12.1+cu113"], CU116_INDEX), Some("11.3"), Some("11.3")),
            (infer(&["pytorch=1.12.1", "cudatoolkit=11.3.1"], &[], CU116_INDEX), Some("11.3"), Some("11.3")),
            (infer(&["cudatoolkit=11.3"], &["torch==1.12.1"], CU116_INDEX), Some("11.6"), Some("11.3")),
            (infer(&["pytorch=1.12.1=py3.9_cuda11.3_cudnn8_0"], &[], None), Some("11.3"), None),
            (infer(&[], &["jax[cuda12]"], None), Some("12"), None),
            (infer(&[], &["torch", "cupy-cuda117"], None), Some("11.7"), None),
            (infer(&["cudatoolkit>=10"], &["torch"], None), None, None),
        ] {
            assert_eq!(found.each_ref().map(Option::as_deref), [likely, required]);
        }
    }
}
