//! `cuenv check`.

use std::ffi::OsString;

use crate::{
    cli::{
        app::{self, App},
        flags::{EnvironmentFlags, ScopeFlags},
        nodes,
        render::report_text,
    },
    model::error::Result,
    ops,
};

/// Prove that an environment's CUDA libraries load and the GPU works
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    environment: EnvironmentFlags,
    #[command(flatten)]
    flags: ScopeFlags,
    /// Check on each node of a Slurm allocation
    #[arg(long, conflicts_with = "extension")]
    slurm: bool,
    /// After `--`: options for srun, such as --nodes=4 --gres=gpu:1
    #[arg(last = true, requires = "slurm", value_name = "SRUN_OPTIONS")]
    srun: Vec<OsString>,
}

impl Arguments {
    pub fn run(self, app: &App) -> Result<u8> {
        let name = self.environment.name();
        if self.slurm {
            return nodes::check(app, &app.session.generation_for_nodes(name)?, &self.flags, &self.srun);
        }
        let generation = app.session.current_generation(name)?;
        let require_gpu = self.flags.require_gpu;
        let report = ops::check::check(&app.session, &generation, &self.flags.scope())?;
        app.answer(report_text::data(&report), || report_text::whole(&report, require_gpu))?;
        Ok(app::status_of_checks(report.is_acceptable(require_gpu)))
    }
}
