//! The catalogue as one value, and finding templates in it.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::{LazyLock, Mutex, OnceLock, PoisonError},
};

use rattler_conda_types::Subdir;

use crate::{
    catalog::{
        breakages::Breakages, cuda_releases::CudaReleases, embedded, explanations::Explanations, gpu_faults::GpuFaults,
        gpu_models::GpuModels, known_packages::KnownPackages, makers::Makers, other_templates,
        record_patches::RecordPatches, template_file, torch_templates,
    },
    model::{
        cuda::CudaVersion,
        error::Result,
        errors::usage::UsageError,
        framework,
        framework::Framework,
        route::Route,
        source_line::Located,
        template::{Recipe, Template},
        template_name::{self, TemplateName, TemplateRef},
        version::Version,
    },
    util::{files, text},
};

/// Each table is read on first use, so that `run` and the shell hook pay for none.
pub struct Catalog {
    pub cuda: LazyLock<CudaReleases>,
    pub gpus: LazyLock<GpuModels>,
    pub gpu_faults: LazyLock<GpuFaults>,
    pub breakages: LazyLock<Breakages>,
    pub packages: LazyLock<KnownPackages>,
    pub makers: LazyLock<Makers>,
    pub explanations: LazyLock<Explanations>,
    pub record_patches: LazyLock<RecordPatches>,
    /// The built-in templates that were really installed and checked, and by which route.
    verified: LazyLock<Vec<(TemplateName, Route)>>,
    templates: OnceLock<Vec<Template>>,
    cpu_templates: OnceLock<Vec<Template>>,
    user_templates: Option<PathBuf>,
    /// Releases newer than this program, as an index showed them.
    learned: Mutex<Vec<Template>>,
}

impl Catalog {
    pub fn built_in() -> Self {
        Self {
            cuda: LazyLock::new(CudaReleases::built_in),
            gpus: LazyLock::new(GpuModels::built_in),
            gpu_faults: LazyLock::new(GpuFaults::built_in),
            breakages: LazyLock::new(Breakages::built_in),
            packages: LazyLock::new(KnownPackages::built_in),
            makers: LazyLock::new(Makers::built_in),
            explanations: LazyLock::new(Explanations::built_in),
            record_patches: LazyLock::new(RecordPatches::built_in),
            verified: LazyLock::new(|| embedded::tsv(include_str!("../../data/verified.tsv"))),
            templates: OnceLock::new(),
            cpu_templates: OnceLock::new(),
            user_templates: None,
            learned: Mutex::default(),
        }
    }

    pub fn with_user_templates(self, folder: PathBuf) -> Self {
        Self { user_templates: Some(folder), ..self }
    }

    /// The official CUDA builds, oldest first within each framework.
    pub fn official(&self) -> &[Template] {
        self.templates.get_or_init(|| {
            let mut templates = torch_templates::expand(&self.cuda);
            templates.extend(other_templates::expand(&self.cuda));
            templates
        })
    }

    pub fn official_called(&self, name: &TemplateName) -> Option<&Template> {
        self.official().iter().find(|template| template.is_called(name))
    }

    /// Kept apart, so that no search for a build can come upon one.
    pub fn for_cpu(&self) -> &[Template] {
        self.cpu_templates.get_or_init(|| {
            let mut templates = torch_templates::expand_for_cpu();
            for name in [framework::TENSORFLOW, framework::JAX] {
                templates.extend(other_templates::for_cpu(
                    self.official().iter().filter(|build| build.is_of(name)).collect(),
                ));
            }
            templates
        })
    }

    pub fn users_own(&self) -> Result<Vec<Template>> {
        let Some(folder) = &self.user_templates else { return Ok(Vec::new()) };
        let paths = files::entries(folder)?.into_iter().filter(|path| template_name::is_template_file(path));
        paths.map(|path| template_file::read(&path)).collect()
    }

    /// The user's own come first, and so may replace a built-in one. A file's path starts from `base`.
    pub fn find(&self, wanted: &Located<TemplateRef>, base: &Path) -> Result<Template> {
        let name = match &wanted.value {
            TemplateRef::File(path) => return template_file::read(&base.join(path)),
            TemplateRef::Name(name) => name,
        };
        let own = self.users_own()?;
        let learned = self.learned.lock().unwrap_or_else(PoisonError::into_inner);
        // Lazy, so that the CPU templates are made only if the search gets that far.
        let for_cpu = std::iter::once(()).flat_map(|()| self.for_cpu());
        let all = || own.iter().chain(self.official()).chain(&*learned).chain(for_cpu.clone());
        if let Some(template) = all().find(|template| template.is_called(name)) {
            return Ok(template.clone());
        }
        let spelt = name.as_str().to_lowercase().replace("pytorch", "torch");
        let hint = match text::did_you_mean(&spelt, all().flat_map(Template::names).map(TemplateName::as_str)) {
            Some(question) => format!("{question} `cuenv templates` lists them all"),
            None => {
                "`cuenv templates` lists them; to choose your own name, use `cuenv create NAME --template T`".into()
            }
        };
        Err(UsageError::UnknownTemplate { name: name.clone(), line: wanted.line.clone(), hint }.into())
    }

    pub fn learn(&self, template: Template) {
        self.learned.lock().unwrap_or_else(PoisonError::into_inner).push(template);
    }

    pub fn verified_routes(&self, template: &TemplateName) -> Vec<Route> {
        self.verified.iter().filter(|(name, _)| name == template).map(|(_, route)| *route).collect()
    }

    /// The official templates of one framework, each with its version.
    pub fn of_framework(&self, name: &str) -> Vec<(&Template, &Version)> {
        let related = self.official().iter().filter(|template| template.is_of(name));
        related.filter_map(|template| Some((template, &template.framework.as_ref()?.version))).collect()
    }

    /// The official builds of one release, one for each CUDA.
    pub fn builds_of(&self, release: &Framework) -> Vec<&Template> {
        self.official().iter().filter(|template| template.framework.as_ref() == Some(release)).collect()
    }

    /// The build that `pip install` gives on Linux.
    pub fn build_on_pypi(&self, release: &Framework) -> Option<&Template> {
        let is_on_pypi =
            |template: &&Template| template.recipe(Subdir::Linux64, Route::Wheels).is_some_and(Recipe::is_on_pypi);
        self.builds_of(release).into_iter().find(is_on_pypi)
    }

    /// Whether this has the CUDA that the short alias of its series picks.
    pub fn has_default_cuda(&self, template: &Template) -> bool {
        let Some(framework) = &template.framework else { return false };
        self.of_framework(&framework.name).into_iter().any(|(other, version)| {
            other.is_default_build() && other.cuda == template.cuda && version.series() == framework.version.series()
        })
    }

    /// The builds of its framework for the same kind of machine, nearest first.
    pub fn like(&self, template: &Template) -> Vec<&Template> {
        let Some(release) = &template.framework else { return Vec::new() };
        let mut nearest = self.nearest_to(release, template.cuda);
        if template.is_for_cpu() {
            nearest = nearest
                .iter()
                .filter_map(|build| self.for_cpu().iter().find(|cpu| cpu.framework == build.framework))
                .collect();
            let mut seen = HashSet::new();
            nearest.retain(|build| seen.insert(&build.name));
        }
        nearest
    }

    /// The same release first, then by distance in releases and in CUDA. With no CUDA given, the newest is nearest.
    pub fn nearest_to(&self, framework: &Framework, cuda: Option<CudaVersion>) -> Vec<&Template> {
        let mut related = self.of_framework(&framework.name);
        let mut series: Vec<_> = related.iter().map(|(_, version)| version.series()).collect();
        series.dedup();
        let rank = |version: &Version| series.partition_point(|known| *known < version.series());
        let cuda = cuda.unwrap_or_else(|| self.cuda.newest());
        related.retain(|(template, version)| !template.name.names_a_patch_release() || **version == framework.version);
        related.sort_by_cached_key(|(template, version)| {
            let releases_apart = rank(version).abs_diff(rank(&framework.version));
            (releases_apart, **version != framework.version, template.cuda.map(|own| own.distance(cuda)))
        });
        related.into_iter().map(|(template, _)| template).collect()
    }
}

#[cfg(test)]
mod tests {

    use super::*;
    use crate::util::yaml;

    fn named(catalog: &Catalog, name: &str) -> Result<Template> {
        catalog.find(&TemplateRef::from(name).into(), Path::new("/nowhere"))
    }

    #[test]
    fn aliases_pick_the_documented_builds() {
        let catalog = Catalog::built_in();
        for (alias, expected) in [
            ("torch14", ["torch-1.4-cu101", "1.4.0", "3.6"]),
            ("Torch112", ["torch-1.12-cu113", "1.12.1", "3.7"]),
            ("torch-1.12.1-cu102", ["torch-1.12-cu102", "1.12.1", "3.7"]),
            ("torch-1.12.0-cu113", ["torch-1.12.0-cu113", "1.12.0", "3.7"]),
            ("torch-1.8-cu111", ["torch-1.8-cu111", "1.8.1", "3.7"]),
            ("torch20", ["torch-2.0-cu118", "2.0.1", "3.10"]),
        ] {
            let template = named(&catalog, alias).unwrap();
            assert_eq!(
                [template.name.as_str(), template.framework.unwrap().version.as_str(), template.python.as_str()],
                expected
            );
        }
    }

    #[test]
    fn names_are_unique_and_every_template_reads_back_as_a_users_would() {
        let catalog = Catalog::built_in();
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut seen = HashSet::new();
        for template in catalog.official().iter().chain(catalog.for_cpu()) {
            std::fs::write(file.path(), yaml::to_string(template).unwrap()).unwrap();
            assert_eq!(template_file::read(file.path()).unwrap(), *template);
            assert!(
                template.cuda.is_none_or(|cuda| catalog.cuda.get(cuda).is_some()),
                "{} has an unknown CUDA",
                template.name
            );
            for name in template.names() {
                assert!(seen.insert(name), "{name} is used twice");
            }
        }
    }

    #[test]
    fn a_users_template_replaces_a_built_in_one_in_that_catalogue_alone() {
        let folder = tempfile::tempdir().unwrap();
        let text = "{name: torch14, cuda: '9.2', python: '3.7', routes: [{route: wheels}]}";
        std::fs::write(folder.path().join("mine.yaml"), text).unwrap();
        let own = Catalog::built_in().with_user_templates(folder.path().into());
        assert_eq!(named(&own, "torch14").unwrap().cuda, Some(CudaVersion::new(9, 2)));
        assert_eq!(named(&Catalog::built_in(), "torch14").unwrap().cuda, Some(CudaVersion::new(10, 1)));
    }

    #[test]
    fn a_misspelt_name_suggests_the_nearest() {
        let hint = |name| named(&Catalog::built_in(), name).unwrap_err().hint().unwrap();
        assert!(hint("troch14").contains("`torch14`"));
        assert!(hint("pytorch112").contains("`torch112`"));
    }
}
