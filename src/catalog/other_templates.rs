//! Expands `templates/others.yaml`: TensorFlow, JAX and bare CUDA.

use jiff::civil::Date;
use rattler_conda_types::Subdir;
use serde::Deserialize;

use crate::{
    catalog::{cpu_recipes, cuda_releases::CudaReleases, embedded},
    model::{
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

/// XLA needs ptxas and libdevice, which cudatoolkit does not lay out for it.
const XLA_TOOLS: &str = "nvidia-cuda-nvcc-cu11";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    tensorflow: Vec<Series>,
    jax: Vec<Series>,
    cuda: Vec<CudaVersion>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Series {
    series: Version,
    patches: Vec<u32>,
    date: Date,
    pythons: String,
    cuda: CudaVersion,
    cudnn: Option<Version>,
    package: Option<String>,
    #[serde(default)]
    windows: bool,
    #[serde(default)]
    sm: Vec<Arch>,
    /// In a spelling that both conda and pip take.
    #[serde(default)]
    bounds: Vec<String>,
}

pub fn expand(releases: &CudaReleases) -> Vec<Template> {
    let table: Table = embedded::yaml(include_str!("../../templates/others.yaml"));
    let mut templates = of_framework(framework::TENSORFLOW, &table.tensorflow, releases);
    templates.extend(of_framework(framework::JAX, &table.jax, releases));
    templates.extend(table.cuda.iter().map(|cuda| bare_cuda(*cuda, releases)));
    templates
}

/// The CPU builds of the releases that these templates of one framework hold, oldest first.
pub fn for_cpu(mut with_cuda: Vec<&Template>) -> Vec<Template> {
    let version_of = |template: &Template| template.framework.as_ref().map(|release| release.version.clone());
    with_cuda.sort_by_key(|template| version_of(template));
    with_cuda.dedup_by_key(|template| version_of(template));
    let mut templates = Vec::new();
    for (index, model) in with_cuda.iter().copied().enumerate() {
        let Some(release) = &model.framework else { continue };
        let next = with_cuda.get(index + 1).and_then(|next| version_of(next));
        let (name, aliases) = cpu_recipes::names(release, next.as_ref());
        let bounded = |recipe| Recipe { bounds: model.routes[0].bounds.clone(), ..recipe };
        let routes: Vec<_> = cpu_recipes::of_other(release).into_iter().map(bounded).collect();
        if !routes.is_empty() {
            templates.push(Template { name, aliases, cuda: None, cudnn: None, routes, ..model.clone() });
        }
    }
    templates
}

fn of_framework(name: &str, rows: &[Series], releases: &CudaReleases) -> Vec<Template> {
    let mut templates = Vec::new();
    for (index, row) in rows.iter().enumerate() {
        for patch in &row.patches {
            let framework = Framework::new(name, Version::of(format!("{}.{patch}", row.series)));
            let is_last_patch = Some(patch) == row.patches.last();
            let mut names = names_of(&framework, row, is_last_patch, rows.get(index + 1));
            let pythons = embedded::python_range(&row.pythons);
            // The newest Python of a release is often one that its dependencies had no wheels for yet.
            let from_the_end = if pythons.len() > 2 { 2 } else { 1 };
            templates.push(Template {
                format: template::FORMAT,
                name: names.remove(0),
                aliases: names,
                routes: vec![recipe(&framework, row, releases)],
                framework: Some(framework),
                released: Some(row.date),
                cuda: Some(row.cuda),
                cudnn: row.cudnn.clone(),
                python: pythons[pythons.len() - from_the_end].clone(),
                pythons,
                glibc: if row.cuda.major() < 12 { target::oldest_glibc() } else { target::usual_glibc() },
            });
        }
    }
    templates
}

/// The name, then the aliases. The last row of a series takes its aliases, and the last of all the framework's name.
fn names_of(framework: &Framework, row: &Series, is_last_patch: bool, next_row: Option<&Series>) -> Vec<TemplateName> {
    let Framework { name, version } = framework;
    let tag = if name == framework::JAX { row.cuda.major().to_string() } else { row.cuda.compact() };
    let mut names = vec![format!("{name}-{version}-cu{tag}")];
    if is_last_patch {
        names.insert(0, format!("{name}-{}-cu{tag}", row.series));
        if next_row.is_none_or(|next| next.series != row.series) {
            let short = if name == framework::TENSORFLOW { "tf" } else { name };
            names.extend([format!("{short}{}", row.series.compact()), format!("{name}-{}", row.series)]);
        }
        if next_row.is_none() {
            names.push(name.clone());
        }
    }
    names.into_iter().map(TemplateName::new).collect()
}

fn recipe(framework: &Framework, row: &Series, releases: &CudaReleases) -> Recipe {
    let mut recipe = Recipe { route: Route::Wheels, platforms: vec![Subdir::Linux64], ..Recipe::default() };
    if row.windows {
        recipe.platforms.push(Subdir::Win64);
    }
    if framework.name == framework::JAX {
        recipe.platforms.extend((!framework.version.is_before(&[0, 4, 27])).then_some(Subdir::LinuxAarch64));
        recipe.pip.push(PipRequirement::built_in(&format!("jax[cuda{}]", row.cuda.major())));
    } else if let Some(cudnn) = &row.cudnn
        && row.cuda.major() < 12
    {
        recipe.conda.push(CondaRequirement::built_in(format!("cudatoolkit {}.*", row.cuda)));
        recipe.conda.push(CondaRequirement::built_in(format!("cudnn >={cudnn},<{}", cudnn.major() + 1)));
        if !framework.version.is_before(&[2, 5]) {
            recipe.pip.push(PipRequirement::built_in(XLA_TOOLS));
        }
    } else {
        recipe.pip.push(PipRequirement::built_in("tensorflow[and-cuda]"));
    }
    let name = row.package.clone().unwrap_or_else(|| framework.name.clone());
    recipe.wheels.push(WheelPin { name, version: framework.version.clone(), ..WheelPin::default() });
    recipe.bounds = Bounds {
        conda: row.bounds.iter().map(CondaRequirement::built_in).collect(),
        pip: row.bounds.iter().map(|bound| PipRequirement::built_in(bound)).collect(),
    };
    // Before 2.3, TensorFlow has PTX for each of its architectures.
    let oldest_ptx = if framework.version.is_before(&[2, 3]) { row.sm.first() } else { row.sm.last() };
    recipe.code = match oldest_ptx {
        Some(ptx) => Some(ListedCode { native: row.sm.clone(), ptx: Some(*ptx), assumed: true }),
        None => releases.usual_code(row.cuda),
    };
    recipe
}

fn bare_cuda(cuda: CudaVersion, releases: &CudaReleases) -> Template {
    let conda = if cuda.major() < 12 {
        vec![format!("cudatoolkit {cuda}.*")]
    } else {
        vec![format!("cuda-version {cuda}.*"), "cuda-libraries".into()]
    };
    let conda = conda.into_iter().map(CondaRequirement::built_in).collect();
    let platforms = vec![Subdir::Linux64, Subdir::Win64, Subdir::LinuxAarch64];
    Template {
        format: template::FORMAT,
        name: TemplateName::new(format!("cuda-{cuda}")),
        aliases: vec![TemplateName::new(format!("cuda{}", cuda.compact()))],
        framework: None,
        released: None,
        cuda: Some(cuda),
        cudnn: None,
        python: Version::of("3.11"),
        pythons: Vec::new(),
        glibc: target::usual_glibc(),
        routes: vec![Recipe {
            route: Route::CondaForge,
            platforms,
            conda,
            code: releases.usual_code(cuda),
            ..Recipe::default()
        }],
    }
}
