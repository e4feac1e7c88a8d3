//! Runs rattler's solver on records that have been judged and ranked.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use rattler_conda_types::{GenericVirtualPackage, RepoDataRecord};
use rattler_solve::{
    CancellationToken, ChannelPriority,
    SolveError::{Cancelled, Unsolvable},
    SolverImpl, SolverTask, resolvo,
};
use url::Url;

use crate::{
    model::{
        conda_requirement::CondaRequirement,
        cuda::CudaVersion,
        error::{Error, Result},
        errors::solve::SolveError,
        processor,
        target::Target,
    },
    resolve::solver_output,
};

const TIME_LIMIT: Duration = Duration::from_secs(180);

/// Why each record that the solver may not take is excluded.
pub type Exclusions = HashMap<Url, Arc<str>>;

/// All that the solver's thread needs.
pub struct SolverInput {
    pub target: Target,
    pub requirements: Vec<CondaRequirement>,
    pub constraints: Vec<CondaRequirement>,
    pub newest_cuda: CudaVersion,
    pub available: Vec<Arc<RepoDataRecord>>,
    pub preferred: HashSet<Url>,
    pub stand_ins: Vec<Arc<RepoDataRecord>>,
    pub excluded: Exclusions,
    pub token: CancellationToken,
}

impl SolverInput {
    /// For the oldest processor that has a solution, since a lock serves other machines too.
    pub fn solve(self) -> Result<Vec<RepoDataRecord>> {
        let mut level = processor::OLDEST_LEVEL;
        loop {
            match self.solve_for(level) {
                Ok(records) => return Ok(records),
                Err(Unsolvable(reasons))
                    if level < processor::NEWEST_LEVEL && solver_output::blames_processor(&reasons) =>
                {
                    level += 1
                }
                Err(Unsolvable(reasons)) => return Err(solver_output::conflict(&reasons.join("\n")).into()),
                Err(Cancelled) => return Err(SolveError::Timeout(TIME_LIMIT.as_secs()).into()),
                Err(other) => return Err(Error::from_library(&other, SolveError::Solver)),
            }
        }
    }

    fn solve_for(&self, processor_level: u64) -> Result<Vec<RepoDataRecord>, rattler_solve::SolveError> {
        let virtual_packages = self.target.virtual_packages(self.newest_cuda, processor_level);
        let is_preferred = |record: &&RepoDataRecord| self.preferred.contains(&record.url);
        // One source for each channel: two channels may hold a file of the same name.
        let by_channel = self.available.chunk_by(|a, b| a.channel == b.channel).chain([&self.stand_ins[..]]);
        let task = SolverTask {
            locked_packages: self.available.iter().map(Arc::as_ref).filter(is_preferred).collect(),
            virtual_packages: virtual_packages.iter().filter_map(|text| virtual_package(text)).collect(),
            specs: self.requirements.iter().map(|requirement| requirement.spec().clone()).collect(),
            constraints: self.constraints.iter().map(|constraint| constraint.spec().clone()).collect(),
            timeout: Some(TIME_LIMIT),
            // Strict priority would let the nvidia channel hide conda-forge's packages.
            channel_priority: ChannelPriority::Flexible,
            excluded_candidates: self.excluded.clone(),
            cancellation_token: Some(self.token.clone()),
            ..SolverTask::from_iter(by_channel.map(|records| records.iter().map(Arc::as_ref)))
        };
        Ok(resolvo::Solver.solve(task)?.records)
    }
}

fn virtual_package(text: &str) -> Option<GenericVirtualPackage> {
    let (name, rest) = text.split_once('=')?;
    let (version, build) = rest.split_once('=').unwrap_or((rest, "0"));
    Some(GenericVirtualPackage {
        name: name.parse().ok()?,
        version: version.parse().ok()?,
        build_string: build.parse().ok()?,
    })
}
