//! `init`.

use std::path::{Path, PathBuf};

use jiff::civil::Date;

use crate::{
    discover::repairs::Repairs,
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
        revive::{loosen_pip::LocalCode, reading, settling},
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
    let mut problem = None;
    let (mut manifest, repairs) = match request.from {
        None => (of_template(session, request)?, Repairs::default()),
        Some(file) => {
            let mut revived = reading::read(session, file, Some(folder), request.template, request.as_of)?;
            if !session.context.is_offline {
                problem = settling::settle(session, &mut revived, LocalCode::NeverRuns).err();
            }
            (revived.manifest, revived.repairs)
        }
    };
    interrupt::check()?;
    manifest.name.get_or_insert_with(|| paths::file_name(folder));
    files::write_copy_of(request.from.map(|file| folder.join(file)).as_deref(), &path, manifest.render())?;
    users_file::give_to_owner_of_folder(&path);
    Ok(Initialized { path, template: manifest.template_ref().cloned(), repairs, problem })
}

fn of_template(session: &Session, request: &InitRequest) -> Result<Manifest> {
    let typed = request.template.unwrap_or(framework::TORCH);
    let mut rest = Inputs::default();
    rest.manifest.as_of = request.as_of;
    let chosen = gpu_fit::choose_template(session, typed, &rest)?;
    let template = match TemplateRef::from(typed) {
        TemplateRef::Name(_) => TemplateRef::Name(chosen.name),
        file => file,
    };
    Ok(Manifest { template: Some(template.into()), as_of: request.as_of, ..Manifest::default() })
}
