//! Fills an empty prefix from the cache, and completes its record.

use std::{collections::BTreeSet, path::PathBuf};

use crate::{
    discover::installed::Distribution,
    env::{
        activation::state,
        install::{
            built_wheels, direct_url,
            installation::Installation,
            local_sources::LocalSources,
            patches::{self, Stage},
            source_builds, templates,
        },
        store::{generation::Generation, inventory::Inventory, package_records, record::Record, scan},
    },
    model::{error::Result, lock::Note, pypi_package::PypiPackage},
    prefix::{
        guards,
        layout::{self, Destination},
        link, link_scripts,
    },
    resolve::implied,
    util::{binary::library_name, files, paths, text},
};

pub struct Filled {
    /// On what was skipped.
    pub notes: Vec<Note>,
    pub inventory: Inventory,
}

pub fn generation(installation: &Installation, generation: &mut Generation) -> Result<Filled> {
    let prefix = generation.prefix();
    let local_sources = LocalSources::read(installation.inputs, installation.locked, &[]);
    let notes = ready_made(installation, Destination::in_place(&prefix), &mut generation.record)?;
    // Before the builds too, since a patch to torch's headers is often what lets an extension compile.
    let mut patched = patches::apply_all(installation, generation, Stage::ReadyMade)?;
    if generation.record.site_packages.is_some() {
        generation.record.build_key = built_wheels::build_key(installation.locked, &generation.record);
        let built = source_builds::install_all(installation, generation)?;
        generation.record.compiled_editables = built.compiled_editables;
        generation.record.built_with_cuda_sources = built.with_cuda_sources;
        generation.record.distributions = generation.distributions()?.iter().map(Distribution::folder_name).collect();
    }
    local_sources.record_in(generation)?;
    patched.extend(patches::apply_all(installation, generation, Stage::Built)?);

    let (mut present, recorded) = rayon::join(|| scan::files_in(&prefix), || package_records::hashes(generation));
    let mut recorded = recorded?;
    for file in &patched {
        recorded.remove(file);
    }
    templates::make_writable(generation, &mut present)?;
    let inventory = Inventory::take(generation, present, &recorded)?;
    generation.record.top_level = files::entries(&prefix)?.iter().map(|path| paths::file_name(path)).collect();
    Ok(Filled { notes, inventory })
}

/// Everything but the packages that have to be built, which need a Python that runs where it lies.
pub fn ready_made(installation: &Installation, destination: Destination, record: &mut Record) -> Result<Vec<Note>> {
    let Installation { inputs, locked, .. } = installation;
    let context = installation.context();
    let platform = installation.platform();
    context.reporter.step(&format!("Installing {}", text::count(locked.package_count(), "package")));
    let origin_of = |package: &PypiPackage| direct_url::of(package, inputs);
    record.sample_files = link::link_packages(context, locked, inputs.base(), origin_of, platform, destination)?;
    let notes = link_scripts::run_allowed(
        destination.folder,
        &locked.conda,
        &state::undone(&context.variables),
        &*context.reporter,
    )?;
    guard(installation, destination, record)?;
    Ok(notes)
}

/// Records the linked prefix's Python and libraries, and writes what keeps them from being shadowed or replaced.
pub fn guard(installation: &Installation, destination: Destination, record: &mut Record) -> Result<()> {
    let Installation { inputs, locked, .. } = installation;
    let context = installation.context();
    let platform = installation.platform();
    record.site_packages = layout::python_info(&locked.conda, platform).map(|python| python.site_packages_path);

    let guarded = layout::guarded_libraries(destination.folder, record.site_packages.as_deref())?;
    let families: BTreeSet<_> =
        guarded.iter().map(|path| library_name::family(&paths::file_name(path)).to_string()).collect();
    record.protected = families.into_iter().collect();
    record.library_folders = text::unique(guarded.iter().filter_map(|path| path.parent()).map(PathBuf::from));
    if record.opens_by_name && cfg!(unix) {
        layout::write_cuda_view(destination, &guarded)?;
    }
    if let Some(site_packages) = &record.site_packages {
        let mut bounds = installation.recipe().map(|recipe| recipe.bounds.clone()).unwrap_or_default();
        bounds.extend(implied::bounds(&context.catalog, installation.lock.template.as_ref(), locked, platform));
        // A lock from before a bound was known may be outside it, and pip is not to refuse what is installed.
        bounds
            .pip
            .retain(|bound| locked.distribution_version(bound.identity()).is_none_or(|version| bound.allows(&version)));
        guards::write(destination, site_packages, &inputs.bounds_to_apply(&bounds).pip)?;
    }
    Ok(())
}
