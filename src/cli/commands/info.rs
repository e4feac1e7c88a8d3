//! `cuenv info`.

use serde_json::json;

use crate::{
    cli::{
        app::App,
        flags::EnvironmentFlags,
        render::{columns, report_text, summaries},
        terminal,
    },
    model::error::Result,
    ops::{self, info::Info, report::Report},
    util::text,
};

/// Show an environment: its paths, route and packages
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    environment: EnvironmentFlags,
}

impl Arguments {
    pub fn run(self, app: &App) -> Result<u8> {
        let info = ops::info::info(&app.session, self.environment.name())?;
        let contents = json!({"packages": info.locked.packages(), "unmanaged": info.by_hand, "unmanaged_files": info.files_by_hand, "notes": info.locked.notes});
        app.answer(terminal::merged(summaries::of_generation(&info.generation), contents), || {
            describe(&info, app.terminal.options.verbose)
        })
    }
}

fn describe(Info { generation, locked, by_hand, files_by_hand }: &Info, lists_packages: bool) -> String {
    let report = Report::unchecked(generation, "");
    let record = &generation.record;
    let more = if lists_packages { "" } else { "; -v lists them" };
    let about = columns::labelled([
        ("template", record.template.as_ref().map(ToString::to_string)),
        ("project", generation.environment.project.as_ref().map(|folder| folder.display().to_string())),
        ("generation", Some(format!("{}, made {}", generation.number, record.created.strftime("%F %R UTC")))),
        ("prefix", Some(generation.prefix().display().to_string())),
        ("python", report.python().map(|launcher| format!("{}  (give this to editors)", launcher.display()))),
        ("packages", Some(format!("{} from conda, {} from PyPI{more}", locked.conda.len(), locked.pypi.len()))),
        ("by hand", Some(by_hand.join(", "))),
        ("your files", Some(text::some_of(files_by_hand))),
        ("notes", Some(text::join(locked.notes.iter().map(|note| &note.message), "; "))),
    ]);
    let packages = if lists_packages { locked.packages() } else { Vec::new() };
    let rows = packages.into_iter().map(|package| vec![package.name, package.version, package.build, package.source]);
    format!("{}\n{about}\n\n{}", report_text::heading(&report), columns::table(&[], rows))
}
