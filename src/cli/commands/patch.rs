//! `cuenv patch`.

use serde_json::json;

use crate::{
    cli::{
        app::{self, App},
        flags::{CheckFlags, NameFlag},
        render::change_text::{self, ChangeReport},
        terminal,
    },
    model::error::Result,
    ops::{self, change::request::ChangeOptions, patch::Patched, sync::IfStale},
    util::text,
};

/// Make a package's files editable; run again, record the edits as a patch
#[derive(clap::Args)]
pub struct Arguments {
    /// An installed Python package
    #[arg(value_name = "PKG")]
    package: String,
    /// Stop applying its patch
    #[arg(long)]
    remove: bool,
    #[command(flatten)]
    named: NameFlag,
    #[command(flatten)]
    checks: CheckFlags,
    /// Switch even if a check that passed now fails
    #[arg(long)]
    keep_failed: bool,
}

impl Arguments {
    pub fn run(self, app: &App) -> Result<u8> {
        let options = ChangeOptions { keep_failed: self.keep_failed, ..self.checks.options() };
        let name = self.named.name();
        if self.remove {
            let outcome = ops::patch::remove(&app.session, name, &self.package, options)?;
            return ChangeReport::new(&outcome, "Took the patch out of", options).show(app);
        }
        let show = change_text::on_stderr(app);
        let Patched { package, folders, file, outcome } =
            ops::patch::patch(&app.session, name, &self.package, options, IfStale::Sync { show: &show })?;
        let folders: Vec<_> = folders.iter().map(|folder| folder.to_string_lossy()).collect();
        let data = json!({"package": package, "folders": folders, "patch": file, "recorded": outcome.as_ref().is_some_and(|outcome| outcome.has_switched())});
        let place = text::indent(&folders.join("\n"), 2);
        let Some(outcome) = outcome else {
            let selector = name.map(|name| format!(" -n {}", text::shell_word(name))).unwrap_or_default();
            return app.answer(data, || {
                format!("{package} now has files of its own. Edit them, then run `cuenv patch{selector} {package}` again:\n{place}")
            });
        };
        let report = ChangeReport::new(&outcome, "Patched", options);
        let recorded = match file {
            _ if !outcome.has_switched() => "The edits are not recorded".into(),
            Some(file) => format!("The edits are recorded in {file}"),
            None => format!("{package} is as it was published, so it has no patch any more"),
        };
        app.answer(terminal::merged(report.data(), data), || {
            format!("{}\n\n{recorded}. Its files are in\n{place}", report.text())
        })?;
        Ok(app::status_of_checks(outcome.report.is_acceptable(options.require_gpu)))
    }
}
