//! `cuenv init`.

use std::path::PathBuf;

use serde_json::json;

use crate::{
    cli::{
        app::{self, App},
        flags::AsOfFlag,
        render::{change_text, error_text},
    },
    model::error::Result,
    ops,
    ops::init::{InitRequest, Initialized},
    util::redact,
};

/// Write a cuenv.yaml in this folder, from the code that is in it
#[derive(clap::Args)]
pub struct Arguments {
    /// A repository's folder, a conda environment or a venv; an environment.yml, conda list, requirements.txt,
    /// pyproject.toml, pixi.toml, Pipfile, setup.py, setup.cfg, uv.lock, poetry.lock, README or Dockerfile;
    /// `-` reads a pasted install command
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    #[command(flatten)]
    as_of: AsOfFlag,
    /// Without --from, starts an empty project [default: what the code needs, else the newest torch that fits this GPU]
    #[arg(long, short, value_name = "T")]
    template: Option<String>,
}

impl Arguments {
    pub fn run(self, app: &App) -> Result<u8> {
        let request =
            InitRequest { from: self.from.as_deref(), template: self.template.as_deref(), as_of: self.as_of.day };
        let Initialized { path, template, repairs, problem } = ops::init::init(&app.session, &request)?;
        let template = template.map(|template| template.to_string());
        let problem_data = problem
            .as_ref()
            .map(|error| json!({"code": error.stable_code(), "message": redact::text(&error.to_string())}));
        let data =
            json!({"path": path.to_string_lossy(), "template": template, "repairs": repairs, "problem": problem_data});
        app.acknowledge(data, || {
            let what = if self.from.is_some() {
                format!(", with these changes; the original is untouched:\n{}", change_text::repairs(&repairs))
            } else {
                let template = template.map(|template| format!(" for {template}")).unwrap_or_default();
                format!("{template}\n{}", change_text::repairs(&repairs))
            };
            let next = if problem.is_none() { "Next: cuenv sync\nThen commit cuenv.yaml and cuenv.lock." } else { "" };
            format!("Wrote cuenv.yaml{what}{next}")
        })?;
        if let Some(error) = problem {
            app.session
                .reporter()
                .warn(&format!("it does not lock yet: {error}\n{}", error_text::hint(&error).unwrap_or_default()));
        }
        Ok(app::SUCCESS)
    }
}
