//! Expands the compact rows of `templates/torch.yaml` into full templates.

use std::collections::BTreeMap;

use jiff::civil::Date;
use rattler_conda_types::Subdir;
use serde::Deserialize;

use crate::{
    catalog::{cpu_recipes, cuda_releases::CudaReleases, embedded},
    model::{
        channel,
        conda_requirement::CondaRequirement,
        cuda::CudaVersion,
        framework::{self, Framework},
        gpu::Arch,
        gpu_code::ListedCode,
        pip_requirement::PipRequirement,
        route::Route,
        target,
        template::{self, Bounds, Recipe, Template, WheelPin},
        template_name::TemplateName,
        version::Version,
    },
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    bounds: Vec<Bound>,
    architectures: BTreeMap<String, Vec<Arch>>,
    releases: Vec<Release>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Bound {
    #[serde(default)]
    from: Version,
    before: Option<Version>,
    route: Option<Route>,
    platform: Option<Subdir>,
    #[serde(default)]
    conda: Vec<String>,
    #[serde(default)]
    pip: Vec<String>,
}

#[derive(Deserialize)]
struct Release {
    version: Version,
    date: Date,
    torchvision: Version,
    torchaudio: Option<Version>,
    python: Version,
    pythons: String,
    default: CudaVersion,
    /// The CUDA of the wheel on PyPI.
    pypi: Option<CudaVersion>,
    #[serde(default)]
    lts: bool,
    builds: Vec<Build>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Build {
    cuda: CudaVersion,
    cudnn: Option<Version>,
    /// The GPU code of the wheel and of the conda package, where each exists.
    wheel: Option<String>,
    conda: Option<String>,
    /// The code of the wheel for Windows, where that is known to differ.
    windows_wheel: Option<String>,
    windows: Option<bool>,
    /// The code of the wheel for linux-aarch64, where there is one.
    arm_wheel: Option<String>,
}

pub fn expand(cuda_releases: &CudaReleases) -> Vec<Template> {
    let table = Table::built_in();
    let builds = table.releases.iter().flat_map(|release| release.builds.iter().map(move |build| (release, build)));
    builds.map(|(release, build)| table.template(release, build, cuda_releases)).collect()
}

/// The CPU builds are derived from the same rows.
pub fn expand_for_cpu() -> Vec<Template> {
    let table = Table::built_in();
    table.releases.iter().filter(|release| !release.lts).map(|release| table.cpu_template(release)).collect()
}

impl Release {
    fn glibc(&self) -> Version {
        if self.version.is_before(&[1, 13]) { target::oldest_glibc() } else { target::usual_glibc() }
    }

    fn companions(&self) -> Vec<(&'static str, &Version)> {
        let mut companions = vec![("torchvision", &self.torchvision)];
        companions.extend(self.torchaudio.as_ref().map(|version| ("torchaudio", version)));
        companions
    }

    /// A companion's own dependency on torch picks the patch release, which can differ from the wheel's.
    fn conda_companions(&self, channel: &str) -> Vec<CondaRequirement> {
        let requirement = |(name, exact): (&str, &Version)| {
            let version = if self.version.is_before(&[1, 2]) { exact.clone() } else { exact.series() };
            CondaRequirement::built_in(format!("{channel}::{name} {version}.*"))
        };
        self.companions().into_iter().map(requirement).collect()
    }
}

impl Table {
    fn built_in() -> Self {
        embedded::yaml(include_str!("../../templates/torch.yaml"))
    }

    fn cpu_template(&self, release: &Release) -> Template {
        let mut routes = Vec::new();
        for platform in target::PLATFORMS {
            let recipes = cpu_recipes::of_torch(&release.version, &release.companions(), platform);
            routes.extend(recipes.into_iter().map(|recipe| self.bounded(recipe, release, platform)));
        }
        let later = self.releases.iter().filter(|other| !other.lts && other.version > release.version);
        let framework = Framework::new(framework::TORCH, release.version.clone());
        let (name, aliases) = cpu_recipes::names(&framework, later.map(|other| &other.version).min());
        // Apple Silicon has none of the oldest Pythons.
        let has_mac_build = routes.iter().any(|recipe| recipe.platforms.contains(&Subdir::OsxArm64));
        let python =
            if has_mac_build { release.python.clone().max(Version::of("3.9")) } else { release.python.clone() };
        Template {
            format: template::FORMAT,
            name,
            aliases,
            framework: Some(framework),
            released: Some(release.date),
            cuda: None,
            cudnn: None,
            python,
            pythons: embedded::python_range(&release.pythons),
            glibc: release.glibc(),
            routes,
        }
    }

    fn template(&self, release: &Release, build: &Build, cuda_releases: &CudaReleases) -> Template {
        let mut platforms = vec![Subdir::Linux64];
        if build.windows != Some(false) {
            platforms.push(Subdir::Win64);
        }
        if build.arm_wheel.is_some() {
            platforms.push(Subdir::LinuxAarch64);
        }
        let mut routes = Vec::new();
        for platform in platforms {
            let recipes = [
                self.channels(release, build).filter(|_| platform != Subdir::LinuxAarch64),
                self.wheels(release, build, platform),
                conda_forge(release, build, platform, cuda_releases),
            ];
            routes.extend(recipes.into_iter().flatten().map(|recipe| self.bounded(recipe, release, platform)));
        }
        let mut names: Vec<_> = self.names(release, build).into_iter().map(TemplateName::new).collect();
        Template {
            format: template::FORMAT,
            name: names.remove(0),
            aliases: names,
            framework: Some(Framework::new(framework::TORCH, release.version.clone())),
            released: Some(release.date),
            cuda: Some(build.cuda),
            cudnn: build.cudnn.clone(),
            python: release.python.clone(),
            pythons: embedded::python_range(&release.pythons),
            glibc: release.glibc(),
            routes,
        }
    }

    /// The name, then the aliases. The newest patch release with this CUDA takes the short name, and the default
    /// CUDA takes the aliases.
    fn names(&self, release: &Release, build: &Build) -> Vec<String> {
        let series = release.version.series();
        let tag = build.cuda.compact();
        let full_name = format!("torch-{}-cu{tag}", release.version);
        let later: Vec<_> =
            self.releases.iter().filter(|other| !other.lts && other.version > release.version).collect();
        let later_patches: Vec<_> = later.iter().filter(|other| other.version.starts_with(&series)).collect();
        if release.lts || later_patches.iter().flat_map(|other| &other.builds).any(|other| other.cuda == build.cuda) {
            return vec![full_name];
        }
        let is_default = later_patches.is_empty() && build.cuda == release.default;
        let mut names = vec![format!("torch-{series}-cu{tag}")];
        if is_default {
            names.extend([format!("torch{}", series.compact()), format!("torch-{series}")]);
        }
        names.push(full_name);
        if is_default && later.is_empty() {
            names.push("torch".into());
        }
        names
    }

    /// From words such as `sm37-86 ptx37 assumed`.
    fn code(&self, description: &str) -> ListedCode {
        let words: Vec<_> = description.split(' ').collect();
        ListedCode {
            native: self.architectures[words[0]].clone(),
            ptx: words.iter().find_map(|word| word.strip_prefix("ptx")?.parse().ok()).map(Arch),
            assumed: words.contains(&"assumed"),
        }
    }

    fn bounded(&self, mut recipe: Recipe, release: &Release, platform: Subdir) -> Recipe {
        let applies = |bound: &&Bound| {
            release.version >= bound.from
                && bound.before.as_ref().is_none_or(|end| release.version < *end)
                && bound.route.is_none_or(|route| route == recipe.route)
                && bound.platform.is_none_or(|only| only == platform)
        };
        for bound in self.bounds.iter().filter(applies) {
            recipe.bounds.conda.extend(bound.conda.iter().map(CondaRequirement::built_in));
            recipe.bounds.pip.extend(bound.pip.iter().map(|text| PipRequirement::built_in(text)));
        }
        recipe.bounds.conda.dedup();
        recipe.bounds.pip.dedup();
        Recipe { platforms: vec![platform], ..recipe }
    }

    fn channels(&self, release: &Release, build: &Build) -> Option<Recipe> {
        let code = self.code(build.conda.as_ref()?);
        let channel = if release.lts { "pytorch-lts" } else { "pytorch" };
        let cuda = build.cuda;
        // Linux writes cuda10.1.243 and Windows cuda101; 0.4.1 has just _9.0.176.
        let builds = format!(r"^.*(cuda|_){}\.?{}[._].*$", cuda.major(), cuda.minor());
        let torch = format!("{channel}::pytorch[version='=={}', build='{builds}']", release.version);
        let mut channels = vec![channel.into()];
        let runtime = if release.version.is_before(&[1, 13]) {
            format!("cudatoolkit {cuda}.*")
        } else {
            channels.push("nvidia".into());
            format!("pytorch::pytorch-cuda {cuda}.*")
        };
        Some(Recipe {
            route: Route::Channels,
            channels,
            conda: [torch, runtime, "numpy".into()].map(CondaRequirement::built_in).into(),
            companions: release.conda_companions(channel),
            bounds: Bounds {
                conda: vec![CondaRequirement::built_in(format!("cuda-version {cuda}.*"))],
                pip: Vec::new(),
            },
            code: Some(code),
            ..Recipe::default()
        })
    }

    fn wheels(&self, release: &Release, build: &Build, platform: Subdir) -> Option<Recipe> {
        let own_code = match platform {
            Subdir::Win64 => build.windows_wheel.as_ref(),
            Subdir::LinuxAarch64 => build.arm_wheel.as_ref(),
            _ => None,
        };
        let code = self.code(own_code.or(build.wheel.as_ref())?);
        let is_on_pypi = framework::has_cuda_on_pypi(&release.version, platform) && release.pypi == Some(build.cuda);
        let parent = if release.lts { format!("lts/{}/", release.version.series()) } else { String::new() };
        let index = (!is_on_pypi).then(|| format!("{parent}cu{}", build.cuda.compact()));
        let mut wheels = vec![WheelPin {
            name: framework::TORCH.into(),
            version: release.version.clone(),
            index: index.clone(),
            companion: false,
        }];
        for (name, version) in release.companions() {
            let has_cuda = release.lts || cpu_recipes::has_own_builds(name, &release.version);
            let index = if has_cuda { index.clone() } else { None };
            wheels.push(WheelPin { name: name.into(), version: version.clone(), index, companion: true });
        }
        // torch needs NumPy but does not ask for it.
        let pip = vec![PipRequirement::built_in("numpy")];
        Some(Recipe { route: Route::Wheels, wheels, pip, code: Some(code), ..Recipe::default() })
    }
}

/// conda-forge builds for one CUDA of each compatible range, which is not always the runtime's.
fn conda_forge(release: &Release, build: &Build, platform: Subdir, cuda_releases: &CudaReleases) -> Option<Recipe> {
    const BUILT_FOR: [(u32, u32); 11] =
        [(9, 2), (10, 0), (10, 1), (10, 2), (11, 0), (11, 1), (11, 2), (11, 8), (12, 0), (12, 6), (12, 9)];
    let first_release = if platform.is_windows() { [2, 5] } else { [1, 6] };
    if release.lts || release.version.is_before(&first_release) {
        return None;
    }
    let cuda = build.cuda;
    let mut known = BUILT_FOR.into_iter().map(|(major, minor)| CudaVersion::new(major, minor));
    let built = known
        .rfind(|built| built.major() == cuda.major() && *built <= cuda)
        .unwrap_or(CudaVersion::new(cuda.major(), 0));
    let torch = format!("conda-forge::pytorch =={} cuda{}*", release.version, built.compact());
    let runtime = if cuda.major() < 12 { "cudatoolkit" } else { "cuda-version" };
    Some(Recipe {
        route: Route::CondaForge,
        conda: [torch, format!("{runtime} {cuda}.*"), "numpy".into()].map(CondaRequirement::built_in).into(),
        companions: release.conda_companions(channel::CONDA_FORGE),
        built_with: (built != cuda).then_some(built),
        code: cuda_releases.usual_code(built),
        ..Recipe::default()
    })
}
