//! The variants that a manifest comes to: those that it names, those that its GPUs call for, or just one.

use rattler_conda_types::Subdir;

use crate::{
    discover::input_files,
    model::{
        cuda::CudaVersion,
        error::Result,
        errors::solve::SolveError,
        framework,
        gpu::ListedGpu,
        inputs::Inputs,
        locks::Locks,
        manifest::Manifest,
        pip_input,
        pip_requirement::PipRequirement,
        template::Template,
        variant::{self, Variant},
    },
    ops::variants::cover::Team,
    resolve::resolver::Resolver,
};

pub struct Build {
    pub name: String,
    /// With no variants, and with its groups still apart.
    pub manifest: Manifest,
    pub template: Option<Template>,
    pub platforms: Vec<Subdir>,
    /// Worked out from `gpus:` and `platforms:`, and not named.
    pub is_derived: bool,
    /// With no template: the CUDA that its requirements name, and whether they ask for a CPU build.
    pub stated_cuda: Option<CudaVersion>,
    states_cpu: bool,
}

impl Build {
    fn new(name: &str, mut manifest: Manifest, template: Option<Template>, platforms: Vec<Subdir>) -> Self {
        manifest.platforms = platforms.clone();
        if template.as_ref().is_some_and(Template::is_for_cpu) {
            manifest.gpus.clear();
            manifest.toolchain = false;
        }
        Self {
            name: name.into(),
            manifest,
            template,
            platforms,
            is_derived: false,
            stated_cuda: None,
            states_cpu: false,
        }
    }

    pub fn is_for_cpu(&self) -> bool {
        self.template.as_ref().map_or(self.states_cpu, Template::is_for_cpu)
    }
}

/// In the order in which a machine tries them.
pub fn of(resolver: &Resolver, inputs: &Inputs, previous: Option<&Locks>) -> Result<Vec<Build>> {
    let manifest = &inputs.manifest;
    let nothing = Locks::default();
    let previous = previous.unwrap_or(&nothing);
    let platforms = previous.platforms_to_lock(manifest, resolver.default_platform);
    if !manifest.variants.is_empty() {
        return named(resolver, manifest, previous, &platforms);
    }
    let mut as_written = Build {
        name: variant::DEFAULT.into(),
        manifest: manifest.clone(),
        template: None,
        platforms,
        is_derived: false,
        stated_cuda: None,
        states_cpu: false,
    };
    if manifest.leaves_build_open()
        && let Some(usual) = resolver.template_of(inputs, previous.variants.get(variant::DEFAULT))?
    {
        let team = Team { catalog: &resolver.context.catalog, gpus: &manifest.gpus, platforms: &as_written.platforms };
        if let Some(derived) = derived(team, inputs, &usual, previous) {
            return Ok(derived);
        }
        // Locking will fail on the first GPU that does not fit, which should be one that no build serves.
        let builds = team.builds_like(&usual);
        let is_served =
            |listed: &ListedGpu| Team { gpus: std::slice::from_ref(listed), ..team }.cover(&builds).is_some();
        as_written.manifest.gpus.sort_by_cached_key(is_served);
    }
    Ok(vec![as_written])
}

/// `None` where the usual build serves all, or no builds do.
fn derived(team: Team, inputs: &Inputs, usual: &Template, previous: &Locks) -> Option<Vec<Build>> {
    let release = usual.framework.as_ref()?;
    let has_mac = team.platforms.contains(&Subdir::OsxArm64);
    if usual.is_for_cpu() || (!has_mac && team.is_served_by(usual)) {
        return None;
    }
    // What is locked stays for as long as it serves, whatever a later catalogue has.
    let is_same_release = previous.requests.names_same_template(&inputs.requests);
    let locked = previous.variants.values().filter(|_| is_same_release).filter_map(|lock| lock.template.clone());
    let (locked_for_cpu, locked): (Vec<_>, Vec<_>) = locked.partition(Template::is_for_cpu);
    let mut shares = match team.cover(&locked) {
        Some(shares) if team.cover(&team.builds_like(usual)).is_none_or(|fewest| fewest.len() >= shares.len()) => {
            shares
        }
        _ => team.cover(&team.builds_like(usual))?,
    };
    if has_mac {
        let for_cpu = team.catalog.for_cpu().iter().filter(|build| build.framework.as_ref() == Some(release));
        shares.push((locked_for_cpu.iter().chain(for_cpu).next()?.clone(), vec![Subdir::OsxArm64]));
    }

    let is_alone = shares.len() == 1;
    let build = |(template, platforms): (Template, Vec<Subdir>)| {
        let mut manifest = inputs.manifest.clone();
        manifest.set_template(&template.name);
        manifest.gpus = Team { platforms: &platforms, ..team }.gpus_served_by(&template);
        let ending = template.name.as_str().rsplit('-').next().unwrap_or_default().to_string();
        Build {
            is_derived: true,
            ..Build::new(if is_alone { variant::DEFAULT } else { &ending }, manifest, Some(template), platforms)
        }
    };
    Some(shares.into_iter().map(build).collect())
}

fn named(resolver: &Resolver, project: &Manifest, previous: &Locks, platforms: &[Subdir]) -> Result<Vec<Build>> {
    let one = |variant: &Variant| {
        one_named(resolver, project, variant, previous, platforms)
            .map_err(|error| error.at(format!("the variant {}", variant.name)))
    };
    let mut builds = project.variants.iter().map(one).collect::<Result<Vec<_>>>()?;
    let is_unserved = |platform: &&Subdir| builds.iter().all(|build| !build.platforms.contains(platform));
    if let Some(platform) = project.platforms.iter().find(is_unserved) {
        return Err(SolveError::NoVariantFor(*platform).into());
    }

    // A GPU that no variant serves goes to the first, whose lock then says why it does not fit.
    let serves = |build: &Build, listed: &ListedGpu| {
        let team = Team {
            catalog: &resolver.context.catalog,
            gpus: std::slice::from_ref(listed),
            platforms: &build.platforms,
        };
        build.template.as_ref().is_none_or(|template| !team.gpus_served_by(template).is_empty())
    };
    let unserved: Vec<_> =
        project.gpus.iter().filter(|listed| !builds.iter().any(|build| serves(build, listed))).cloned().collect();
    if let Some(first) = builds.iter_mut().find(|build| !build.is_for_cpu()) {
        first.manifest.gpus.extend(unserved);
    }
    Ok(builds)
}

/// Of the project's platforms and GPUs it takes those that its template serves. Its own it must serve.
fn one_named(
    resolver: &Resolver,
    project: &Manifest,
    variant: &Variant,
    previous: &Locks,
    inherited: &[Subdir],
) -> Result<Build> {
    let mut manifest = variant.applied_to(project);
    let inputs = input_files::read(manifest.clone())?;
    let mut template = resolver.template_of(&inputs, previous.variants.get(&variant.name))?;
    let mut platforms = if variant.platforms.is_empty() { inherited.to_vec() } else { variant.platforms.clone() };
    let Some(template) = &mut template else {
        let stated_cuda = inputs.asked(platforms[0]).required_cuda();
        // Such as `tensorflow-cpu` for all, beside each variant's own JAX.
        let states_cpu = states_cpu(&inputs) && !states_gpu(project, variant, platforms[0])?;
        return Ok(Build { stated_cuda, states_cpu, ..Build::new(&variant.name, manifest, None, platforms) });
    };
    let catalog = &resolver.context.catalog;

    let served = |template: &Template, all: &[Subdir]| {
        Vec::from_iter(all.iter().copied().filter(|platform| template.has_build_for(*platform)))
    };
    if manifest.leaves_build_open() {
        let usual_platforms = served(template, &platforms);
        let wanted = if variant.platforms.is_empty() { &usual_platforms } else { &platforms };
        let team = Team { catalog, gpus: &variant.gpus, platforms: wanted };
        if !team.is_served_by(template)
            && let Some(other) = team.builds_like(template).into_iter().find(|build| team.is_served_by(build))
        {
            manifest.set_template(&other.name);
            *template = other;
        }
    }
    if variant.platforms.is_empty() {
        platforms = served(template, &platforms);
    }
    // As when the project lists no platforms, and is locked on a machine that this variant is not for.
    if platforms.is_empty() {
        platforms.push(Subdir::Linux64);
    }
    if variant.gpus.is_empty() {
        manifest.gpus = Team { catalog, gpus: &project.gpus, platforms: &platforms }.gpus_served_by(template);
    }
    Ok(Build::new(&variant.name, manifest, Some(template.clone()), platforms))
}

fn states_cpu(inputs: &Inputs) -> bool {
    let is_cpu_wheel = |asked: &PipRequirement| {
        framework::is_cpu_build(asked.identity(), asked.as_str())
            || (framework::is_part(asked.identity()) && asked.as_str().contains("cpu"))
    };
    let is_cpu_index = |page: &String| pip_input::is_torch_index(page) && page.trim_end_matches('/').ends_with("/cpu");
    inputs.manifest.asks_for_cpu()
        || inputs.pip.requirements.iter().any(is_cpu_wheel)
        || inputs.pip.pages().any(is_cpu_index)
}

/// By its own keys, whatever the project has.
fn states_gpu(project: &Manifest, variant: &Variant, platform: Subdir) -> Result<bool> {
    let own = input_files::read(variant.dependencies.alone(project))?;
    let has_cuda_extra = |asked: &PipRequirement| asked.extras().iter().any(|extra| extra.contains("cuda"));
    Ok(!variant.gpus.is_empty()
        || own.asked(platform).required_cuda().is_some()
        || own.pip.requirements.iter().any(has_cuda_extra))
}
