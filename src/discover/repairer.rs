//! The repairs of another tool's file that need no network.

use std::path::Path;

use rattler_conda_types::Subdir;

use crate::{
    catalog::{embedded, fit::Fit},
    discover::{
        formats::declared::Declared,
        intent::{self, Intent},
        needless::Needless,
        requirements_file,
    },
    model::{
        conda_requirement::CondaRequirement, error::Result, framework, manifest::Manifest, package_names, pip_input,
        pip_requirement::PipRequirement, route::Route, source_line::Located, template::Template, version::Version,
    },
    regex,
    util::text,
};

/// The probes need this much.
const OLDEST_PYTHON: &str = "3.6";
const USUAL_PYTHON: &str = "3.11";
const COMPILERS: [&str; 6] = ["cuda", "cuda-toolkit", "cuda-nvcc", "cuda-compiler", "cudatoolkit-dev", "nvcc_linux-64"];

pub struct Repairer<'a> {
    pub declared: &'a mut Declared,
    pub intent: &'a Intent,
    pub template: Option<&'a Template>,
    /// Why this template, where something else than the file has chosen it.
    pub why_template: Option<String>,
    pub platform: Subdir,
}

impl<'a> Repairer<'a> {
    /// Returns the Pythons to choose among, best first, where the file pins none.
    pub fn repair(mut self) -> Result<Vec<Version>> {
        match self.template {
            Some(_) if self.declared.keeps_build_open => {
                self.declared.repairs.add("kept the template as just a release", "the lock chooses its builds");
            }
            Some(template) => self.name_template(template),
            None => self.keep_framework(),
        }
        self.repair_channels();
        self.repair_conda()?;
        self.repair_pip()?;
        self.merge_conda_and_pip();
        self.choose_python()
    }

    fn needless(&self) -> Needless<'a> {
        Needless { template: self.template, platform: self.platform, is_export: self.declared.is_export }
    }

    fn framework_as_asked(&self) -> String {
        let name = self.intent.framework.unwrap_or_default();
        format!("{name} {}", self.intent.version.as_deref().unwrap_or("of any version"))
    }

    fn keep_framework(&mut self) {
        let asked = self.framework_as_asked();
        let Declared { manifest, repairs, .. } = self.declared;
        if self.intent.wants_cpu {
            repairs.add(
                format!("kept {asked} for the CPU only"),
                "the file asks for that; --template takes a CUDA build in its place",
            );
        } else if self.intent.framework.is_some() && manifest.template.is_none() {
            let cuda = self.intent.cuda.map(|cuda| format!(" on CUDA {cuda}")).unwrap_or_default();
            repairs.add(format!("kept {asked}{cuda} as written"), "the catalogue has no such build");
            manifest.cuda = self.intent.cuda.filter(|cuda| cuda.has_minor()).map(Located::from);
        }
    }

    fn name_template(&mut self, template: &Template) {
        let asked = self.framework_as_asked();
        let reason = match &self.intent.cuda_from {
            _ if self.intent.framework.is_none() => "the file names that template".into(),
            Some(source) => format!("the file asks for {asked}, and {source} gives the CUDA version"),
            None if self.intent.is_from_pip => format!("the file asks pip for {asked} and names no CUDA"),
            None => format!("the file asks for {asked} and pins no CUDA, which lets conda take a CPU build"),
        };
        let Declared { manifest, repairs, .. } = self.declared;
        repairs.add(
            format!("template: {} ({})", template.name, template.summary()),
            self.why_template.as_ref().unwrap_or(&reason),
        );
        manifest.set_template(&template.name);
        manifest.cuda = None;
        // The author's other wheels were built beside the framework's wheel.
        let routes = template.routes_on(self.platform);
        if manifest.route.is_none() && self.intent.is_from_pip && routes.len() > 1 && routes.contains(&Route::Wheels) {
            manifest.route = Some(Route::Wheels);
        }
        if !template.has_build_for(Subdir::OsxArm64) {
            self.declared.drop_macs();
        }
    }

    fn repair_channels(&mut self) {
        let anacondas = regex!(
            r"^(defaults|default|anaconda|main|free|r|msys2)$|(^|/)pkgs/(main|free|r|pro|msys2)(/|$)|/anaconda$"
        );
        let mirrored = regex!(concat!(
            r"://.*/((?:conda-forge|pytorch|pytorch3d|nvidia|bioconda|pyg|dglteam|fastai|plotly)(?:/label/[^/]+)?)",
            r"(?:/(?:linux|win)-64|/noarch)?$"
        ));
        let Declared { manifest, repairs, .. } = self.declared;
        let mut kept = Vec::new();
        for channel in &manifest.channels {
            let plain = channel.trim_end_matches('/');
            if anacondas.is_match(plain) {
                repairs.drop(format!("the channel {channel}"), "conda-forge is used in place of Anaconda's channels");
            } else if let Some(found) = mirrored.captures(plain) {
                repairs.replace(channel, Some(&found[1]), "a mirror belongs in .condarc, not in a shared file");
                kept.push(found[1].to_string());
            } else if plain != "nodefaults" {
                kept.push(channel.clone());
            }
        }
        manifest.channels = text::unique(kept);
    }

    fn repair_conda(&mut self) -> Result<()> {
        let needless = self.needless();
        let Declared { manifest, repairs, is_export, .. } = self.declared;
        // Before CUDA 12 there may be no nvcc on the channels, and the author's list is the better guess.
        let offers_toolchain =
            !*is_export && self.template.and_then(|template| template.cuda).is_some_and(|cuda| cuda.major() >= 12);
        let mut kept = Vec::new();
        let mut builds_dropped = 0;
        for asked in std::mem::take(&mut manifest.conda) {
            if offers_toolchain && COMPILERS.contains(&asked.name()) {
                repairs.replace(
                    asked,
                    Some("toolchain: true"),
                    "that installs an nvcc and a host compiler that match the framework",
                );
                manifest.toolchain = true;
            } else if let Some(reason) = needless.version_reason(asked.name()) {
                if !asked.is_bare() {
                    repairs.replace(&asked, Some(asked.name()), reason);
                }
                kept.push(asked.rewritten(asked.name())?);
            } else if let Some(reason) = needless.reason(asked.name(), asked.pin()) {
                repairs.drop(asked, reason);
            } else if asked.build().is_some_and(|build| *is_export || names_one_file(&build)) {
                builds_dropped += 1;
                kept.push(without_build(without_anacondas_channel(asked))?);
            } else {
                kept.push(without_anacondas_channel(asked));
            }
        }
        if builds_dropped > 0 {
            repairs.drop(
                text::count(builds_dropped, "build string"),
                "each names one file, for one channel and one system",
            );
        }
        manifest.conda = text::unique(kept);
        Ok(())
    }

    fn repair_pip(&mut self) -> Result<()> {
        let needless = self.needless();
        let Declared { manifest, pip, repairs, .. } = self.declared;
        if self.template.is_some() {
            for url in pip.pages().filter(|url| pip_input::is_torch_index(url)) {
                repairs.drop(format!("the index {url}"), "the template provides it");
            }
            *pip = std::mem::take(pip).without_torch_index();
        }
        for asked in std::mem::take(&mut pip.requirements) {
            let name = asked.likely_name();
            let applying = name.as_deref().filter(|_| asked.applies_on(self.platform, manifest.python_pin().as_ref()));
            if let Some(name) = applying
                && let Some(reason) = needless.version_reason(name)
            {
                if asked.as_str() != name {
                    repairs.replace(&asked, Some(name), reason);
                }
                pip.requirements.push(asked.rewritten(name)?);
            } else if let Some(name) = applying
                && let Some(reason) = needless.reason(name, asked.pin().map(Version::of))
            {
                let for_extras = only_for_extras(&asked)?;
                repairs.replace(asked, for_extras.as_ref(), reason);
                pip.requirements.extend(for_extras);
            } else if asked.local_path().is_some_and(|(path, _)| !is_installable(&manifest.base.join(path))) {
                let reason = "there is no Python project at that path; \
              for a submodule, run `git submodule update --init` and start again";
                repairs.drop(asked, reason);
            } else if let Some(name) = name
                && names_a_missing_file(&asked)
            {
                repairs.replace(
                    format!("{name} @ file://…"),
                    Some(&name),
                    "the path was on the machine that built it, and the version is lost",
                );
                pip.requirements.push(asked.rewritten(&name)?);
            } else {
                pip.requirements.push(asked);
            }
        }
        Ok(())
    }

    /// A package under both conda and pip is installed once: by pip if it says which one, as pip ran last.
    fn merge_conda_and_pip(&mut self) {
        let Declared { manifest, pip, repairs, .. } = self.declared;
        let reason = "it is listed under both conda and pip";
        let python = manifest.python_pin().unwrap_or_default();
        for in_conda in std::mem::take(&mut manifest.conda) {
            let provided = package_names::pypi_names(in_conda.name());
            let is_same = |asked: &PipRequirement| {
                asked.surely_applies_on(self.platform, &python)
                    && provided.iter().any(|name| name != "pip" && asked.is_named(name))
            };
            if let Some(index) = pip.requirements.iter().position(is_same) {
                let in_pip = &pip.requirements[index];
                if in_pip.versions().is_none_or(|versions| !versions.is_empty()) || in_pip.as_str().contains('[') {
                    repairs.drop(format!("conda's {in_conda}"), reason);
                    continue;
                }
                repairs.drop(format!("pip's {}", pip.requirements.remove(index).as_str()), reason);
            }
            manifest.conda.push(in_conda);
        }
    }

    fn choose_python(&mut self) -> Result<Vec<Version>> {
        let (built_for, usual) = match self.template {
            Some(template) if !template.pythons.is_empty() => (template.pythons.clone(), template.python.clone()),
            _ => (all_pythons(), Version::of(USUAL_PYTHON)),
        };
        let asked = self.intent.python.as_deref();
        let pinned = asked.filter(|asked| regex!(r"^[0-9]+\.[0-9]").is_match(asked)).map(Version::of);
        let is_allowed = |python: &&Version| asked.is_none_or(|asked| intent::allows_python(asked, python));
        let allowed: Vec<_> = built_for.iter().filter(is_allowed).cloned().collect();
        let Declared { manifest, repairs, .. } = self.declared;
        if allowed.is_empty() {
            let nearest = nearest_first(built_for, &pinned.unwrap_or(usual)).remove(0);
            let reason = format!(
                "the framework has no build for it, or it is older than {OLDEST_PYTHON}, which the checks need"
            );
            repairs.replace(format!("python {}", asked.unwrap_or_default()), Some(&nearest), reason);
            put_python_first(manifest, &nearest)?;
            return Ok(Vec::new());
        }
        if pinned.is_some() && manifest.lists_conda("python") {
            return Ok(Vec::new());
        }
        let choices = nearest_first(allowed, &usual);
        put_python_first(manifest, &choices[0])?;
        Ok(choices)
    }
}

/// Takes the Python nearest to the usual one for which the line that then applies has a build.
pub fn choose_python_for_markers(declared: &mut Declared, fit: &Fit) -> Result<()> {
    let range = Intent::of(declared, fit.platform).python;
    let mut pythons = nearest_first(all_pythons(), &Version::of(USUAL_PYTHON));
    pythons.retain(|python| range.as_ref().is_none_or(|range| intent::allows_python(range, python)));
    let written = declared.manifest.conda.clone();
    for python in pythons {
        put_python_first(&mut declared.manifest, &python)?;
        let templates = Intent::of(declared, fit.platform).templates(declared.asked(fit.platform), fit);
        if templates.iter().any(|template| template.pythons.contains(&python)) {
            declared.repairs.add(format!("python={python}"), "the file's markers choose its framework by the Python");
            return Ok(());
        }
    }
    declared.manifest.conda = written;
    Ok(())
}

pub fn all_pythons() -> Vec<Version> {
    embedded::python_range(&format!("{OLDEST_PYTHON}-3.14"))
}

/// A build with a hash or a Python tag names one file; a word such as `mkl` is a choice.
fn names_one_file(build: &str) -> bool {
    regex!(r"^(py|np|h[0-9a-f]{7}|vc|[0-9]+$)").is_match(build) && !build.contains('*')
}

fn without_anacondas_channel(asked: CondaRequirement) -> CondaRequirement {
    match asked.channel() {
        Some("defaults" | "anaconda" | "main" | "pkgs/main") => asked.without_channel(),
        _ => asked,
    }
}

fn without_build(asked: CondaRequirement) -> Result<CondaRequirement> {
    let Some(pin) = asked.pin() else { return Ok(asked) };
    let channel = asked.channel().map(|channel| format!("{channel}::")).unwrap_or_default();
    Ok(asked.rewritten(&format!("{channel}{}={pin}", asked.name()))?)
}

/// What is left to ask of a framework that the template provides with its CUDA.
fn only_for_extras(asked: &PipRequirement) -> Result<Option<PipRequirement>> {
    let extras =
        text::join(asked.extras().iter().filter(|extra| !framework::is_cuda_extra(extra) && *extra != "cpu"), ",");
    let is_wanted = !extras.is_empty() && framework::is_part(asked.identity());
    Ok(is_wanted.then(|| asked.rewritten(&format!("{}[{extras}]", asked.identity()))).transpose()?)
}

fn is_installable(path: &Path) -> bool {
    path.is_file() || path.join("setup.py").exists() || path.join("pyproject.toml").exists()
}

/// `pip freeze` in a conda environment writes such lines.
fn names_a_missing_file(asked: &PipRequirement) -> bool {
    regex!(r"@\s*(file://\S+)")
        .captures(asked.as_str())
        .is_some_and(|url| !requirements_file::path_in(&url[1]).exists())
}

fn nearest_first(mut pythons: Vec<Version>, aim: &Version) -> Vec<Version> {
    let number = |version: &Version| 100 * u64::from(version.major()) + u64::from(version.minor());
    pythons.sort_by_key(|python| number(python).abs_diff(number(aim)));
    pythons
}

fn put_python_first(manifest: &mut Manifest, version: &Version) -> Result<()> {
    manifest.conda.retain(|asked| !asked.is_python());
    manifest.conda.insert(0, CondaRequirement::python(version)?);
    Ok(())
}
