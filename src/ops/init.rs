//! `init`.

use std::path::{Path, PathBuf};

use jiff::civil::Date;

use crate::{
    discover::{formats::prefix, repairs::Repairs},
    model::{
        error::{Error, Result},
        errors::usage::UsageError,
        framework,
        inputs::Inputs,
        manifest::{self, Manifest},
        template_name::TemplateRef,
    },
    ops::{
        gpu_fit,
        mend::{draft::Draft, solving::Solver},
        revive::{
            groups,
            loosen_pip::LocalCode,
            reading,
            repository::{self, Reading, Wanted},
            settling,
        },
        session::Session,
    },
    util::{files, interrupt, paths, users_file},
};

pub struct InitRequest<'a> {
    pub from: Option<&'a Path>,
    pub template: Option<&'a str>,
    pub as_of: Option<Date>,
}

pub struct Initialized {
    pub path: PathBuf,
    pub template: Option<TemplateRef>,
    pub repairs: Repairs,
    /// Why it does not lock yet. The file is still the best place to start from, so this is no failure of `init`.
    pub problem: Option<Error>,
}

pub fn init(session: &Session, request: &InitRequest) -> Result<Initialized> {
    let folder = &session.context.directory;
    let path = folder.join(manifest::FILE_NAME);
    if path.symlink_metadata().is_ok() {
        return Err(UsageError::ProjectExists.into());
    }
    let source = request.from.map(|from| paths::normalize(&folder.join(from)));
    let (mut draft, problem) = match &source {
        None if request.template.is_some() => (of_template(session, request)?, None),
        None => match of_repository(session, folder, request) {
            Err(Error::Usage(UsageError::NoPythonProject(_))) => (of_template(session, request)?, None),
            Err(error @ Error::Usage(UsageError::RepositoryTooLarge { .. })) => {
                session.reporter().warn(&format!("{error}, so it is not read"));
                (of_template(session, request)?, None)
            }
            Ok((draft, _))
                if draft.manifest.template.is_none()
                    && draft.manifest.pip.is_empty()
                    && draft.manifest.conda.len() < 2 =>
            {
                (of_template(session, request)?, None)
            }
            read => read?,
        },
        Some(source) if source.is_dir() && !prefix::is_environment(source) => of_repository(session, source, request)?,
        Some(_) => of_file(session, request)?,
    };
    interrupt::check()?;
    draft.manifest.name.get_or_insert_with(|| paths::file_name(folder));
    let text = if draft.origins.is_empty() { draft.manifest.render() } else { draft.text()? };
    files::write_copy_of(source.as_deref().filter(|source| source.is_file()), &path, text)?;
    users_file::give_to_owner_of_folder(&path);
    Ok(Initialized { path, template: draft.manifest.template_ref().cloned(), repairs: draft.repairs, problem })
}

fn of_file(session: &Session, request: &InitRequest) -> Result<(Draft, Option<Error>)> {
    let file = request.from.unwrap_or("-".as_ref());
    let mut revived = reading::read(session, file, Some(&session.context.directory), request.template, request.as_of)?;
    let is_online = !session.context.is_offline;
    let problem = is_online.then(|| settling::settle(session, &mut revived, LocalCode::NeverRuns).err()).flatten();
    let mut draft = Draft { manifest: revived.manifest, repairs: revived.repairs, ..Draft::default() };
    groups::take(session, &mut draft, revived.groups, is_online && problem.is_none())?;
    Ok((draft, problem))
}

fn of_repository(session: &Session, root: &Path, request: &InitRequest) -> Result<(Draft, Option<Error>)> {
    let wanted = Wanted { as_of: request.as_of, template: request.template, ..Wanted::default() };
    let Reading { mut draft, obstacles, cautions } = repository::read(session, root, wanted)?;
    for message in cautions.iter().chain(obstacles.iter().map(|obstacle| &obstacle.message)) {
        session.reporter().warn(message);
    }
    let is_online = !session.context.is_offline;
    let problem = is_online.then(|| Solver::new(session, LocalCode::NeverRuns).solve(&mut draft).err()).flatten();
    draft.manifest.move_base_to(&session.context.directory);
    let found = groups::in_repository(session, root, &session.context.directory)?;
    groups::take(session, &mut draft, found, is_online && problem.is_none())?;
    Ok((draft, problem))
}

fn of_template(session: &Session, request: &InitRequest) -> Result<Draft> {
    let typed = request.template.unwrap_or(framework::TORCH);
    let mut rest = Inputs::default();
    rest.manifest.as_of = request.as_of;
    let chosen = gpu_fit::choose_template(session, typed, &rest)?;
    let template = match TemplateRef::from(typed) {
        TemplateRef::Name(_) => TemplateRef::Name(chosen.name),
        file => file,
    };
    let manifest = Manifest { template: Some(template.into()), as_of: request.as_of, ..Manifest::default() };
    Ok(Draft { manifest, ..Draft::default() })
}
