//! Makes a package that uv resolved fit for a lock: hashed, with no credentials and no mirror in its URL.

use url::Url;

use crate::{
    model::{
        error::Result,
        errors::{solve::SolveError, source::SourceError},
        pip_requirement::PipRequirement,
        pypi_package::{IndexKind, Location, PypiPackage},
    },
    resolve::{pypi_problem::PypiProblem, uv, uv_cache},
    sources::{cache::unhashed, checksum::Checksum, net::index_page, settings::default_addresses},
    util::redact,
};

pub fn complete(problem: &PypiProblem, mut package: PypiPackage) -> Result<PypiPackage> {
    let requirement = problem.position_of(&package).map(|position| &problem.input.requirements[position]);
    let is_tree = !matches!(package.location, Location::Archive(_)) && !package.is_wheel();
    package.is_editable = is_tree && requirement.is_some_and(|requirement| requirement.is_editable);
    match package.location.clone() {
        Location::Path(path) if problem.base.join(&path).is_file() => {
            package.sha256 = Some(Checksum::sha256_of(&problem.base.join(path))?.hex().into());
        }
        Location::Archive(url) => {
            if package.sha256.is_none() {
                unhashed::complete(problem.toolbox.context, &problem.sources.credentials.add_to(&url), &mut package)?;
            }
            if url.query() != redact::without_login(&url).query() {
                uv_cache::forget_links_like(&problem.toolbox.context.folders, &url)?;
            }
            let is_direct = requirement.is_some_and(PipRequirement::is_direct);
            package.index =
                if is_direct { None } else { package.index.take().or_else(|| index_of(problem, &package.name, &url)) };
            package.location = Location::Archive(canonical_url(problem, &package, &url)?);
        }
        Location::Git(url) => {
            let repository = Url::parse(url.as_str().trim_start_matches("git+")).unwrap_or(url.clone());
            let public = format!("git+{}", problem.sources.credentials.remove_from(&repository));
            package.location = Location::Git(public.parse().unwrap_or(url));
        }
        Location::Path(_) => {}
    }

    // An unchanged file keeps its entry, whichever mirror answered this time.
    let is_same_file = |old: &&PypiPackage| {
        old.sha256.is_some() && old.sha256 == package.sha256 && old.index.is_some() && old.index == package.index
    };
    let package = problem.preferred.iter().find(is_same_file).cloned().unwrap_or(package);

    let allowed = requirement.map_or(&[][..], |requirement| &requirement.hashes);
    let is_allowed = package.sha256.as_ref().is_some_and(|hash| allowed.contains(&format!("sha256:{hash}")));
    if !allowed.is_empty() && !is_allowed {
        return Err(SourceError::HashNotListed(package.file_name()).into());
    }
    Ok(package)
}

/// `None` for a file from one of the user's other indexes.
fn index_of(problem: &PypiProblem, name: &str, url: &Url) -> Option<IndexKind> {
    if problem.input.replaces_pypi() {
        return None;
    }
    let context = problem.toolbox.context;
    let has_only_pypi = problem.input.pages().next().is_none() && problem.sources.pip.extra_index_urls.is_empty();
    let is_on_pypi = || {
        let listed = context.block_on(index_page::list_on_pypi(context, name));
        listed.is_ok_and(|listed| listed.iter().any(|file| redact::url(&file.url) == redact::url(url)))
    };
    (has_only_pypi || is_on_pypi()).then_some(IndexKind::Pypi)
}

fn canonical_url(problem: &PypiProblem, package: &PypiPackage, url: &Url) -> Result<Url> {
    let sources = problem.sources;
    let folder = match &package.index {
        Some(IndexKind::Prebuilt) => {
            return Ok(problem.toolbox.context.catalog.makers.canonical(&redact::url(url), sources.prebuilt_mirror()?));
        }
        Some(IndexKind::Torch(folder)) if sources.torch_mirror()?.is_some() => {
            format!("{}{folder}", uv::default_torch_index(problem.toolbox, &problem.python)?)
        }
        Some(IndexKind::Pypi) if sources.has_pypi_mirror() => format!("{}{}", default_addresses::pypi(), package.name),
        _ => return Ok(sources.credentials.remove_from_file(url)),
    };
    let address = format!("{folder}/{}", package.file_name().replace('+', "%2B"));
    Ok(Url::parse(&address).map_err(|error| SolveError::UnreadableAnswer(error.to_string()))?)
}
