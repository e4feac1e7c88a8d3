//! `cuenv update`.

use crate::{
    cli::{
        app::App,
        flags::{ChangeFlags, NameFlag},
        render::change_text,
    },
    model::{error::Result, route::Route},
    ops::{self, questions::outdated, update::Move},
};

/// Move packages, or all of them, to the newest versions that are allowed
#[derive(clap::Args)]
pub struct Arguments {
    /// The packages that may move [default: all]
    packages: Vec<String>,
    /// Switch to this template, in place of the framework and CUDA that cuenv.yaml names; Python and pins follow
    #[arg(long, value_name = "T")]
    template: Option<String>,
    /// Move to the nearest build that runs on this GPU, and list it under `gpus:`
    #[arg(long = "gpu", value_name = "G")]
    gpus: Vec<String>,
    /// Switch to this route, and record it in cuenv.yaml
    #[arg(long)]
    route: Option<Route>,
    /// Only show what would change
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    named: NameFlag,
    #[command(flatten)]
    change: ChangeFlags,
}

impl Arguments {
    pub fn run(self, app: &App) -> Result<u8> {
        let options = self.change.options();
        let wanted = Move {
            packages: self.packages.clone(),
            template: self.template.as_deref(),
            gpus: &self.gpus,
            route: self.route,
        };
        let name = self.named.name();
        if self.dry_run {
            let preview = ops::update::dry_run(&app.session, name, wanted)?;
            return change_text::show_preview(
                app,
                &preview,
                &outdated::after_update(&app.session, name, &self.packages, Some(&preview)),
            );
        }
        let mended = ops::update::update(&app.session, name, wanted, options)?;
        let held_back = outdated::after_update(&app.session, name, &self.packages, None);
        change_text::show_updated(app, &mended, options, &held_back)
    }
}
