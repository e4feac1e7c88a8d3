//! `init`.

use serde_json::json;

use super::{Outcome, Session, cli::Init, plan};
use crate::{catalog, error::Error, spec::Spec, store::project, support::files};

pub fn init(session: &Session, arguments: &Init) -> Outcome {
    let folder = &session.context.directory;
    let path = folder.join(project::SPEC);
    if path.symlink_metadata().is_ok() {
        return Err(Error::usage("project-exists", "there is a cuenv.yaml here already")
            .hint("run `cuenv sync`, or delete it to start again"));
    }
    let asked = arguments.template.as_deref().unwrap_or("torch");
    let template = plan::choose_template(session, asked)?;
    let named = if catalog::is_template_file(asked.as_ref()) { asked.into() } else { template.name.clone() };
    let spec = Spec { name: Some(files::file_name(folder)), template: Some(named), ..Spec::default() };
    files::write_atomic(&path, spec.render())?;
    session.ui.confirm(json!({"path": path, "template": template.name}), || {
        format!("Wrote cuenv.yaml: {}\nNext: cuenv sync, then commit cuenv.yaml and cuenv.lock", template.summary())
    });
    Ok(0)
}
