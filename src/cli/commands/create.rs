//! `cuenv create`.

use std::path::PathBuf;

use serde_json::json;

use crate::{
    cli::{
        app::App,
        flags::{AsOfFlag, CheckFlags},
        render::{
            change_text::{self, ChangeReport},
            columns,
        },
    },
    discover::repairs::Repairs,
    model::{error::Result, package_list::PackageSummary, route::Route},
    ops,
    ops::create::{CreateRequest, DryRun},
    util::text,
};

/// Build an environment from a template or a file, and check it
#[derive(clap::Args)]
pub struct Arguments {
    /// The environment's name; also its template, unless one is given
    name: String,
    /// More conda packages, such as scipy or python=3.7
    #[arg(value_name = "SPEC")]
    specs: Vec<String>,
    /// A template's name or file; `torch` is the newest that fits this GPU
    #[arg(long, short, value_name = "T")]
    template: Option<String>,
    /// An environment.yml, requirements.txt or the like; `-` reads standard input
    #[arg(long, short, value_name = "F")]
    file: Option<PathBuf>,
    #[command(flatten)]
    as_of: AsOfFlag,
    /// A package from PyPI
    #[arg(long, value_name = "REQ", allow_hyphen_values = true)]
    pip: Vec<String>,
    /// Another conda channel
    #[arg(long, short)]
    channel: Vec<String>,
    /// channels, wheels or conda-forge [default: the first that works]
    #[arg(long)]
    route: Option<Route>,
    /// Also install nvcc, headers and a host compiler that match
    #[arg(long)]
    toolchain: bool,
    /// Show what would be installed
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    checks: CheckFlags,
}

impl Arguments {
    pub fn run(self, app: &App) -> Result<u8> {
        let show_repairs = |repairs: &Repairs| {
            let options = app.terminal.options;
            if !options.json
                && !options.quiet
                && let Some(file) = &self.file
            {
                app.terminal.remark(&format!(
                    "Changes from {}, which is untouched:\n{}",
                    file.display(),
                    change_text::repairs(repairs)
                ));
            }
        };
        let request = CreateRequest {
            name: &self.name,
            template: self.template.as_deref(),
            file: self.file.as_deref(),
            conda: &self.specs,
            pip: &self.pip,
            channels: &self.channel,
            route: self.route,
            toolchain: self.toolchain,
            as_of: self.as_of.day,
            options: self.checks.options(),
            on_repairs: &show_repairs,
        };
        if self.dry_run {
            let dry_run = ops::create::dry_run(&app.session, &request)?;
            return app.answer(dry_run_data(&self.name, &dry_run), || dry_run_text(&self.name, &dry_run));
        }
        let (outcome, repairs) = ops::create::create(&app.session, &request)?;
        ChangeReport { repairs: Some(&repairs), ..ChangeReport::new(&outcome, "Created", request.options) }.show(app)
    }
}

fn dry_run_data(name: &str, dry_run: &DryRun) -> serde_json::Value {
    json!({
        "name": name,
        "template": dry_run.template.as_ref().map(|template| &template.name),
        "route": dry_run.locked.route,
        "packages": dry_run.locked.packages(),
        "estimate": dry_run.estimate,
        "passed_over": dry_run.passed_over,
        "notes": dry_run.locked.notes,
        "repairs": dry_run.repairs,
    })
}

fn dry_run_text(name: &str, dry_run: &DryRun) -> String {
    let row = |package: PackageSummary| {
        vec![
            package.name,
            package.version,
            package.build.chars().take(40).collect(),
            package.source,
            columns::cell(package.size.map(text::bytes)),
        ]
    };
    let packages = columns::table(
        &["PACKAGE", "VERSION", "BUILD", "SOURCE", "SIZE"],
        dry_run.locked.packages().into_iter().map(row),
    );
    let what = match (&dry_run.template, dry_run.locked.route) {
        (Some(template), Some(route)) => format!(": {}, by the {route} route", template.summary()),
        _ => String::new(),
    };
    let passed_over = change_text::passed_over(&dry_run.passed_over);
    let notes: String = dry_run.locked.notes.iter().map(|note| format!("  {}\n", note.message)).collect();
    format!("{packages}\nWould create {name}{what}\n{passed_over}{notes}  {}", dry_run.estimate.describe())
}
