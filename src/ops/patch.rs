//! `patch`. With no edits to record, it makes a package's files ready for some.

use std::path::{Path, PathBuf};

use crate::{
    discover::{input_files, manifest_file},
    env::{
        by_hand::unmanaged,
        install::patches::{self, Package},
        store::{environment::PATCHES, generation::Generation, inventory::Inventory},
    },
    model::{error::Result, errors::usage::UsageError, manifest::Manifest, package_names},
    ops::{
        change::{
            candidate::Candidate,
            held::Held,
            planning,
            request::{ByHand, ChangeOptions, Conclusion, Outcome, Request},
            steps,
        },
        session::Session,
        sync::{self, IfStale},
    },
    util::{digest, files, paths, text, users_file},
};

pub struct Patched {
    pub package: String,
    /// Where its files are now, to be edited.
    pub folders: Vec<PathBuf>,
    /// The patch, as the manifest names it.
    pub file: Option<String>,
    /// Of recording the edits, where there were any.
    pub outcome: Option<Outcome>,
}

pub fn patch(
    session: &Session,
    name: Option<&str>,
    package: &str,
    options: ChangeOptions,
    if_stale: IfStale,
) -> Result<Patched> {
    let package = package_names::normalize(package);
    // A teammate's newer patch must be in the environment before one is made from that.
    let environment = sync::ready(session, session.environment(name)?, if_stale)?.environment;
    let held = Held::open(session, environment)?;
    let current = Generation::require_current(&held.environment)?;
    current.require_complete()?;
    let inventory = Inventory::of(&current)?;
    require_patchable(session, &current, &inventory, &package)?;

    let inputs = input_files::read(manifest_of(&held)?)?;
    let installed = Package::in_generation(&current, &package)?;
    let recorded = inputs.patches.get(&package).map_or("", String::as_str);
    let patched = installed.files_in(recorded);
    let edited = edited_files(&installed, &patched, &inventory);
    let mut outcome = None;
    if !edited.is_empty() {
        let diff = diff_from_original(&held, &package, &installed, [edited, patched].concat())?;
        if diff != recorded {
            outcome = Some(record(&held, &inputs.manifest, &package, &diff, options)?);
        }
    }

    let current = Generation::require_current(&held.environment)?;
    let installed = Package::in_generation(&current, &package)?;
    Inventory::unshare(&current, &installed.files)?;
    let mut folders: Vec<_> = installed.folders().iter().map(|folder| current.prefix().join(folder)).collect();
    if folders.is_empty() {
        let is_module = installed.files.iter().any(|file| paths::has_extension(file, "py"));
        folders.push(current.site_packages().filter(|_| is_module).unwrap_or_else(|| current.prefix()));
    }
    Ok(Patched { folders, file: current.manifest(session.catalog())?.patches.remove(&package), package, outcome })
}

/// Takes a package's patch out of the manifest. Its file stays.
pub fn remove(session: &Session, name: Option<&str>, package: &str, options: ChangeOptions) -> Result<Outcome> {
    let package = package_names::normalize(package);
    let held = Held::open(session, session.environment(name)?)?;
    if !manifest_of(&held)?.patches.contains_key(&package) {
        return Err(
            UsageError::invalid_argument(format!("{package} has no patch"), "see `patches:` in cuenv.yaml").into()
        );
    }
    steps::apply(&held, request_with(&held, &package, None, options)?)
}

fn manifest_of(held: &Held) -> Result<Manifest> {
    manifest_file::parse_generated(&held.manifest_text()?, held.environment.base(), held.session.catalog())
}

fn request_with(held: &Held, package: &str, file: Option<&str>, options: ChangeOptions) -> Result<Request> {
    let mut request = held.request(options)?;
    request.manifest.set_patch(package, file)?;
    Ok(request)
}

fn require_patchable(session: &Session, current: &Generation, inventory: &Inventory, package: &str) -> Result<()> {
    let locked = current.locked(session.platform()?)?;
    if unmanaged::distributions_in(current, inventory)?.iter().any(|found| found.name == package) {
        let hint = "its edits are carried as they are; to share them, run `cuenv sync --adopt` before editing";
        return Err(UsageError::invalid_argument(format!("{package} was installed by hand"), hint).into());
    }
    if locked.pypi_package(package).is_some_and(|package| package.is_editable) {
        return Err(UsageError::invalid_argument(format!("{package} is editable"), "edit its source tree").into());
    }
    if patches::is_locked(&locked, package) {
        return Ok(());
    }
    let known = locked.packages();
    let hint =
        text::suggest(package, known.iter().map(|known| known.name.as_str()), "`cuenv info -v` lists the packages");
    Err(UsageError::NotLocked { name: package.into(), hint }.into())
}

/// `patched` are the files that its patch is about, which may have added some.
fn edited_files(installed: &Package, patched: &[PathBuf], inventory: &Inventory) -> Vec<PathBuf> {
    let differences = inventory.differences();
    let folders = installed.folders();
    let added = differences.added.into_iter().filter(|file| folders.iter().any(|folder| file.starts_with(folder)));
    let touched = differences.changed.into_iter().chain(differences.missing);
    touched.filter(|file| installed.files.contains(file) || patched.contains(file)).chain(added).collect()
}

/// The originals come from a generation that is built for this and then dropped: root may have edited the cache's.
fn diff_from_original(held: &Held, package: &str, installed: &Package, mut files: Vec<PathBuf>) -> Result<String> {
    let options = ChangeOptions { by_hand: ByHand::Discard, allow_misfit: true, ..ChangeOptions::default() };
    let request = Request { must_build: true, ..request_with(held, package, None, options)? };
    let original = Candidate::stage(held, planning::plan(held, request)?)?;
    files.sort();
    files.dedup();
    let mut diff = String::new();
    for file in files {
        match installed.diff(&file, &original.prefix()) {
            Some(part) => diff += &part,
            None => held.session.reporter().warn(&format!(
                "{} is not UTF-8 text of a few megabytes, so it stays in this environment and out of the patch",
                file.display()
            )),
        }
    }
    Ok(diff)
}

fn record(held: &Held, manifest: &Manifest, package: &str, diff: &str, options: ChangeOptions) -> Result<Outcome> {
    if diff.is_empty() {
        return steps::apply(held, request_with(held, package, None, options)?);
    }
    let file = file_for(held, manifest, package, diff);
    let path = manifest.base.join(&file);
    let folder = path.parent().unwrap_or(&path);
    if !folder.exists() {
        fs_err::create_dir_all(folder)?;
        users_file::give_to_owner_of_folder(folder);
    }
    let before = files::if_present(fs_err::read(&path))?;
    users_file::write(&path, diff.as_bytes())?;
    let outcome = request_with(held, package, Some(&file), options).and_then(|request| steps::apply(held, request));
    let is_recorded = outcome.as_ref().is_ok_and(|outcome| outcome.conclusion != Conclusion::Refused);
    if !is_recorded {
        match before {
            Some(bytes) => users_file::write(&path, &bytes)?,
            None => files::remove(&path)?,
        }
        files::remove_if_empty(folder);
    }
    outcome
}

/// A named environment has no folder of the user's, and each of its patches stays, for a rollback.
fn file_for(held: &Held, manifest: &Manifest, package: &str, diff: &str) -> String {
    let Some(project) = &held.environment.project else {
        return paths::with_slashes(&in_home(&held.session.folders().home, package, diff));
    };
    let numbered = (2..).map(|number| format!("{PATCHES}/{package}-{number}.diff"));
    let mut names = [format!("{PATCHES}/{package}.diff")].into_iter().chain(numbered);
    let free = || names.find(|name| !project.join(name).exists());
    manifest.patches.get(package).cloned().or_else(free).unwrap_or_default()
}

pub fn in_home(home: &Path, package: &str, diff: &str) -> PathBuf {
    home.join(PATCHES).join(digest::short(diff, 16)).join(format!("{}.diff", package.replace(['/', '\\', ':'], "-")))
}
