//! Installs cuenv's private tools on first use.

use std::path::PathBuf;

use rattler_conda_types::RepoDataRecord;

use crate::{
    model::{channel, error::Result, errors::install::InstallError, lock::Locked, target::Target},
    prefix::tools::Tool,
    resolve::conda_solve::CondaProblem,
    sources::{
        cache::{artifact::Artifact, fetch},
        context::Context,
    },
};

#[derive(Clone, Copy)]
pub struct Toolbox<'a> {
    pub context: &'a Context,
    /// The machine that the tools run on.
    pub host: &'a Target,
}

impl Toolbox<'_> {
    pub fn program(self, tool: &Tool) -> Result<PathBuf> {
        self.set_up(&[tool], &[])?;
        Ok(tool.installed(&self.context.folders).ok_or(InstallError::ToolMissing(tool.program))?)
    }

    /// Installs those that are missing, with one round of downloads for all.
    pub fn set_up(self, tools: &[&Tool], preferred: &[RepoDataRecord]) -> Result<()> {
        let context = self.context;
        let mut solved = Vec::new();
        for tool in tools.iter().filter(|tool| tool.installed(&context.folders).is_none()) {
            context
                .reporter
                .step(&format!("Setting up {}-{} to resolve PyPI packages (once)", tool.program, tool.version));
            solved.push((tool, solve(context, tool, self.host, preferred)?));
        }
        let mut records: Vec<_> = solved.iter().flat_map(|(_, locked)| &locked.conda).collect();
        records.sort_by_key(|record| &record.url);
        records.dedup_by_key(|record| &record.url);
        let artifacts = records.into_iter().map(Artifact::conda).collect::<Result<Vec<_>>>()?;
        fetch::ensure(context, context.sources()?, &artifacts)?;
        for (tool, locked) in &solved {
            tool.install(context, locked, self.host)?;
        }
        Ok(())
    }
}

/// A tool's packages for any machine. `preferred` lets it share an environment's own downloads.
pub fn solve(context: &Context, tool: &Tool, target: &Target, preferred: &[RepoDataRecord]) -> Result<Locked> {
    let sources = context.sources()?;
    let channels = vec![sources.canonical_channel(channel::CONDA_FORGE)?];
    let problem = CondaProblem {
        preferred: preferred.into(),
        ..CondaProblem::new(target.clone(), channels, vec![tool.requirement()])
    };
    Ok(Locked { conda: problem.solve(context, sources)?, ..Locked::default() })
}
