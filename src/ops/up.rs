//! `up`.

use std::path::{Path, PathBuf};

use jiff::civil::Date;

use crate::{
    diagnose::probes::gather::Scope,
    discover::{repairs::Repairs, repository::obstacles::Obstacle},
    env::store::{project, trust},
    model::{
        error::{Error, Result},
        errors::usage::UsageError,
        finding::Finding,
        lock::{self, Locked},
        manifest,
    },
    ops::{
        change::{held::Held, request::ChangeOptions},
        gpu_fit,
        mend::{
            draft::Draft,
            rounds::{self, Mended, Mending},
            solving::Solver,
        },
        revive::{
            loosen_pip::LocalCode,
            repository::{self, Reading, Wanted},
        },
        session::Session,
        sync, update,
    },
    sources::cache::space::Estimate,
    util::{files, paths, users_file},
};

pub struct UpRequest<'a> {
    pub folder: Option<&'a Path>,
    pub gpus: &'a [String],
    pub entries: &'a [PathBuf],
    pub command: Option<&'a str>,
    pub as_of: Option<Date>,
    pub options: ChangeOptions,
}

pub struct Plan {
    /// The text of `cuenv.yaml`.
    pub manifest: String,
    pub template: Option<String>,
    pub as_of: Option<Date>,
    pub entries: Vec<String>,
    pub repairs: Repairs,
    pub obstacles: Vec<Obstacle>,
    pub losses: Vec<Finding>,
    /// All but what is built from source; or why that has no solution.
    pub solution: Result<(Locked, Estimate)>,
}

pub fn up(session: &Session, request: &UpRequest) -> Result<Mended> {
    let root = root_of(session, request)?;
    let options = ChangeOptions { always_check: !request.options.skip_checks, ..request.options };
    let asks_for_more =
        !request.gpus.is_empty() || !request.entries.is_empty() || request.command.is_some() || request.as_of.is_some();
    if is_project(&root)? && files::exists(&root.join(lock::FILE_NAME))? && !asks_for_more {
        return sync::sync_environment(session, session.project_environment(&root)?, false, options)
            .map(Mended::without_mending);
    }
    let before = project::digests(&root)?;
    let mut draft = read(session, &root, request)?.draft;
    let held = Held::open(session, update::environment_of(session, &draft)?)?;
    held.require_digests(before)?;
    let mending = Mending {
        held: &held,
        solver: Solver {
            previous: held.lockfile()?.filter(|_| request.as_of.is_none() && request.gpus.is_empty()),
            ..Solver::new(session, LocalCode::MayRun)
        },
        options,
        scope: Scope { command: request.command.map(String::from), ..Scope::default() },
        may_move: true,
    };
    let mended = match mending.run(&mut draft) {
        Err(error) if draft.written.is_none() && rounds::is_a_dead_end(&error) => {
            let path = root.join(manifest::FILE_NAME);
            files::write_atomic(&path, draft.text()?)?;
            users_file::give_to_owner_of_folder(&path);
            return Err(Error::GaveUp(error.in_project(true).into()));
        }
        other => other.map_err(|error| error.in_project(draft.written.is_some()))?,
    };
    // Whoever sets a repository up has chosen to run its code.
    trust::grant(session.folders(), &root)?;
    Ok(mended)
}

pub fn dry_run(session: &Session, request: &UpRequest) -> Result<Plan> {
    let root = root_of(session, request)?;
    let Reading { mut draft, obstacles, .. } = read(session, &root, request)?;
    let solver = Solver { previous: project::read_lock(&root)?, ..Solver::new(session, LocalCode::NeverRuns) };
    let solution = match solver.solve(&mut draft) {
        Ok(resolution) => {
            Ok(solver.preview(&draft, &resolution.locks, update::environment_of(session, &draft)?.variant_name())?)
        }
        Err(Error::Interrupted) => return Err(Error::Interrupted),
        Err(error) => Err(error),
    };
    Ok(Plan {
        manifest: draft.text()?,
        template: draft.manifest.template_ref().map(ToString::to_string),
        as_of: draft.manifest.as_of,
        entries: draft.manifest.entry,
        repairs: draft.repairs,
        obstacles,
        losses: draft.losses,
        solution,
    })
}

fn is_project(root: &Path) -> Result<bool> {
    Ok(files::exists(&root.join(manifest::FILE_NAME))?)
}

/// The folder that was named; else the project around the current one, within one git repository; else the current one.
fn root_of(session: &Session, request: &UpRequest) -> Result<PathBuf> {
    let here = &session.context.directory;
    let Some(folder) = request.folder else {
        let is_root = |folder: &&Path| folder.join(manifest::FILE_NAME).is_file() || folder.join(".git").exists();
        let project = here.ancestors().find(is_root).filter(|root| root.join(manifest::FILE_NAME).is_file());
        return Ok(project.unwrap_or(here).into());
    };
    let root = paths::real(&here.join(folder));
    if !root.is_dir() {
        let hint = "name the repository's folder; for a single file, use `cuenv init --from FILE`";
        return Err(UsageError::invalid_argument(format!("{} is not a folder", folder.display()), hint).into());
    }
    Ok(root)
}

fn read(session: &Session, root: &Path, request: &UpRequest) -> Result<Reading> {
    let entries = request.entries.iter().map(|entry| entry_in(session, root, entry)).collect::<Result<Vec<_>>>()?;
    let gpus = gpu_fit::listed(session, request.gpus)?;
    if !is_project(root)? {
        let reading = repository::read(session, root, Wanted { entries, gpus, as_of: request.as_of, template: None })?;
        for caution in &reading.cautions {
            session.reporter().warn(caution);
        }
        return Ok(reading);
    }
    let mut draft = Draft::of_text(session, project::read_manifest_text(root, session.catalog())?, root)?;
    draft.manifest.as_of = request.as_of.or(draft.manifest.as_of);
    if !entries.is_empty() {
        draft.manifest.entry = entries;
    }
    if !gpus.is_empty() {
        update::move_to_gpus(session, &mut draft, gpus, project::read_lock(root)?.as_ref())?;
    }
    Ok(Reading { draft, obstacles: Vec::new(), cautions: Vec::new() })
}

/// Its path may start from the current folder, or from the repository.
fn entry_in(session: &Session, root: &Path, typed: &Path) -> Result<String> {
    let places = [session.context.directory.join(typed), root.join(typed)].map(|path| paths::normalize(&path));
    let found = places.iter().find(|path| path.is_file() && path.starts_with(root)).ok_or_else(|| {
        let problem = format!("{} is not a file in {}", typed.display(), root.display());
        UsageError::invalid_argument(problem, "--entry takes a script or a notebook of the repository")
    })?;
    Ok(paths::with_slashes(&paths::relative_to(found, root)))
}
