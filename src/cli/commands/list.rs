//! `cuenv list`.

use serde_json::json;

use crate::{
    cli::{
        app::App,
        flags::EnvironmentFlags,
        render::{columns, summaries},
        terminal,
    },
    env::store::generation::Generation,
    model::{error::Result, package_list::PackageSummary},
    ops,
    ops::list::Listed,
    util::text,
};

/// List the environments, or the packages of one
#[derive(clap::Args)]
pub struct Arguments {
    /// List the packages of the environment that is activated, else of this project's
    #[arg(long)]
    packages: bool,
    #[command(flatten)]
    environment: EnvironmentFlags,
}

impl Arguments {
    pub fn run(self, app: &App) -> Result<u8> {
        if self.packages || self.environment.name().is_some() {
            let packages = ops::list::packages(&app.session, self.environment.name())?;
            let row = |package: &PackageSummary| {
                [&package.name, &package.version, &package.build, &package.source].map(String::clone).into()
            };
            return app.answer(json!({"packages": packages}), || {
                columns::table(&["PACKAGE", "VERSION", "BUILD", "SOURCE"], packages.iter().map(row))
            });
        }
        let listed = ops::list::list(&app.session)?;
        let data =
            |one: &Listed| terminal::merged(summaries::of_generation(&one.generation), json!({"disk": one.disk}));
        app.answer(json!({"environments": listed.iter().map(data).collect::<Vec<_>>()}), || describe(&listed))
    }
}

fn describe(listed: &[Listed]) -> String {
    if listed.is_empty() {
        return "There are no environments yet. `cuenv create torch14` makes one; `cuenv templates` lists the others."
            .into();
    }
    columns::table(
        &["NAME", "FRAMEWORK", "CUDA", "PYTHON", "ROUTE", "FILES", "SIZE", "UNSHARED", "PROJECT"],
        listed.iter().map(row),
    )
}

fn row(Listed { generation, disk }: &Listed) -> Vec<String> {
    let Generation { environment, record, .. } = generation;
    let project = environment
        .project
        .as_ref()
        .map(|folder| format!("{}{}", folder.display(), if folder.exists() { "" } else { " (gone)" }));
    let trouble = if generation.is_moved() {
        " (moved)"
    } else if generation.is_complete() {
        ""
    } else {
        " (purged)"
    };
    vec![
        format!("{}{trouble}", environment.label()),
        columns::cell(record.framework.as_ref()),
        columns::cell(record.cuda_runtime()),
        columns::cell(record.python.as_ref()),
        columns::cell(record.route),
        columns::cell(disk.as_ref().map(|disk| disk.files)),
        columns::cell(disk.as_ref().map(|disk| text::bytes(disk.bytes))),
        columns::cell(disk.as_ref().map(|disk| text::bytes(disk.own_bytes))),
        project.unwrap_or_default(),
    ]
}
