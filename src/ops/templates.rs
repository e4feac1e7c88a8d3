//! `templates`.

use rattler_conda_types::Subdir;

use crate::{
    catalog::fit::Fit,
    model::{cuda::CudaVersion, error::Result, errors::usage::UsageError, framework, gpu::Machine, template::Template},
    ops::session::Session,
};

/// What the templates that hold no framework are listed under.
const BARE: &str = "cuda";

pub struct Filter<'a> {
    pub framework: Option<&'a str>,
    pub cuda: Option<&'a str>,
    /// Only those that run on all of these.
    pub gpus: &'a [String],
    pub with_patch_releases: bool,
}

/// The user's own first.
pub fn list(session: &Session, filter: &Filter) -> Result<Vec<Template>> {
    let catalog = session.catalog();
    let invalid = || {
        let hint = "--framework takes torch, tensorflow, jax or cuda; --cuda takes a version such as 11 or 11.3";
        UsageError::invalid_argument("that is not a framework or a CUDA version", hint)
    };
    let framework = filter.framework.map(|typed| framework_named(typed).ok_or_else(invalid)).transpose()?;
    let cuda = filter.cuda.map(|typed| CudaVersion::parse(typed).ok_or_else(invalid)).transpose()?;
    let machine = session.under_these_settings(Machine::with_gpus(catalog.gpus.find_all(filter.gpus)?))?;
    let fit = Fit { catalog, machine: &machine, platform: Subdir::Linux64 };

    let mut templates = catalog.users_own()?;
    templates.extend(
        catalog
            .official()
            .iter()
            .chain(catalog.for_cpu())
            .filter(|template| filter.with_patch_releases || !template.name.names_a_patch_release())
            .cloned(),
    );
    templates.retain(|template| {
        framework.is_none_or(|name| name == template.framework.as_ref().map_or(BARE, |framework| &framework.name))
            && cuda.is_none_or(|cuda| template.cuda.is_some_and(|own| cuda.includes(own)))
            && (machine.is_unknown() || fit.accepts(template))
    });
    Ok(templates)
}

fn framework_named(typed: &str) -> Option<&'static str> {
    match typed.to_lowercase().as_str() {
        "torch" | "pytorch" => Some(framework::TORCH),
        "tensorflow" | "tf" => Some(framework::TENSORFLOW),
        "jax" => Some(framework::JAX),
        BARE => Some(BARE),
        _ => None,
    }
}
