//! Solves a set of conda requirements.

use std::{
    collections::HashMap,
    str::FromStr,
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use rattler_conda_types::{GenericVirtualPackage, MatchSpec, PackageRecord, RepoDataRecord, VersionWithSource};
use rattler_solve::{
    CancellationToken, ChannelPriority,
    SolveError::{Cancelled, Unsolvable},
    SolverImpl, SolverTask, resolvo,
};
use url::Url;

use crate::{
    model::{
        channel,
        conda_requirement::CondaRequirement,
        cuda::CudaVersion,
        error::{Error, Result},
        errors::{conflict::Conflict, solve::SolveError},
        package_names, plumbing, processor,
        target::Target,
        version::Version,
    },
    resolve::{
        conda_index::{CondaIndex, Reach},
        conda_ranking::{Demerit, Ranking},
        conda_variants::Variants,
        solver_output,
    },
    sources::{context::Context, settings::addresses::Sources, tasks},
    util::text,
};

const TIME_LIMIT: Duration = Duration::from_secs(180);
/// Marks a record that stands for a wheel, and is dropped from the solution.
const STAND_IN: &str = "wheel";

/// Why each record that the solver may not take is excluded.
type Exclusions = HashMap<Url, Arc<str>>;

#[derive(Debug, Clone)]
pub struct CondaProblem {
    pub target: Target,
    /// Canonical URLs, in order of priority.
    pub channels: Vec<Url>,
    pub requirements: Vec<CondaRequirement>,
    pub constraints: Vec<CondaRequirement>,
    /// Kept where nothing forces a change.
    pub preferred: Vec<RepoDataRecord>,
    /// Another variant's versions, taken where that is possible.
    pub shared: HashMap<String, Version>,
    /// What pip will install, so conda must not.
    pub from_pip: Vec<FromPip>,
    /// Met where that is possible.
    pub favored: Vec<CondaRequirement>,
    pub as_of: Option<Timestamp>,
    /// Whether a package with no older build that suits may come from after `as_of`.
    pub may_be_later: bool,
}

#[derive(Debug, Clone)]
pub struct FromPip {
    pub conda_name: String,
    pub version: Version,
}

impl CondaProblem {
    pub fn new(target: Target, channels: Vec<Url>, requirements: Vec<CondaRequirement>) -> Self {
        Self {
            target,
            channels,
            requirements,
            constraints: Vec::new(),
            preferred: Vec::new(),
            shared: HashMap::new(),
            from_pip: Vec::new(),
            favored: Vec::new(),
            as_of: None,
            may_be_later: false,
        }
    }

    pub fn is_from_pip(&self, conda_name: &str) -> bool {
        self.from_pip.iter().any(|package| package.conda_name == conda_name)
    }

    /// The packages, sorted by name.
    pub fn solve(&self, context: &Context, sources: &Sources) -> Result<Vec<RepoDataRecord>> {
        if self.requirements.is_empty() {
            return Ok(Vec::new());
        }
        let started = Instant::now();
        tracing::info!("solving with conda for {}: {}", self.target.platform, text::join(&self.requirements, ", "));
        let names: Vec<_> = self.requirements.iter().map(CondaRequirement::name).collect();
        let index = CondaIndex { context, sources, channels: &self.channels, platform: self.target.platform };
        let mut available = index.records(&names, Reach::WithDependencies)?;
        let stand_ins = self.replace_by_stand_ins(&mut available);
        let variants = Variants::among(&available, &self.requirements, &self.target);
        let mut excluded = self.unusable(&available, &variants);
        for requirement in self.requirements.iter().filter(|requirement| !self.is_from_pip(requirement.name())) {
            let own_channel = requirement
                .channel()
                .map(|name| sources.canonical_channel(&context.variables.expand(name)))
                .transpose()?;
            self.require_candidate(requirement, own_channel.as_ref(), &available, &excluded)?;
            if let Some(channel) = own_channel {
                let reason: Arc<str> = format!("it is not from {}", channel::label(&channel)).into();
                let elsewhere =
                    available.iter().filter(|record| name_of(record) == requirement.name() && !is_in(&channel, record));
                excluded.extend(elsewhere.map(|record| (record.url.clone(), reason.clone())));
            }
        }
        if !self.may_be_later {
            let reason: Arc<str> = "it was published after `as-of`".into();
            let late = available.iter().filter(|record| self.years_late(record) > 0);
            excluded.extend(late.map(|record| (record.url.clone(), reason.clone())));
        }
        let demerit = |record: &RepoDataRecord| Demerit {
            is_disfavored: variants.is_second_choice(record) || self.is_disfavored(record),
            years_late: if self.may_be_later { self.years_late(record) } else { 0 },
        };
        let mut ranking = Ranking::of(available, demerit, |record| variants.is_first_choice(record));
        let available = ranking.take_for_solver();

        let token = CancellationToken::new();
        let input = SolverInput {
            problem: self.clone(),
            newest_cuda: context.catalog.cuda.newest(),
            available,
            stand_ins,
            excluded,
            token: token.clone(),
        };
        let solved = context.block_on(tasks::blocking(move || input.solve()));
        token.cancel();
        let mut records = solved.inspect_err(|error| tracing::info!("conda: {error}"))?;
        records.retain(|record| record.url.scheme() != STAND_IN);
        ranking.restore(&mut records);
        records.sort_by(|a, b| a.package_record.name.cmp(&b.package_record.name));
        tracing::info!("conda chose {} in {:.2?}", text::count(records.len(), "package"), started.elapsed());
        Ok(records)
    }

    /// Takes the packages that pip will install out of `available`, and returns a record to stand for each.
    fn replace_by_stand_ins(&self, available: &mut Vec<RepoDataRecord>) -> Vec<RepoDataRecord> {
        // PyPI's `tk` or `ninja` is not conda's: only a Python package can be stood in for.
        let is_same_package = |package: &&FromPip| {
            let mut namesakes = available.iter().filter(|record| name_of(record) == package.conda_name).peekable();
            namesakes.peek().is_none()
                || namesakes.any(|record| !package_names::provided_by(&record.package_record).is_empty())
        };
        let replaced: Vec<_> = self.from_pip.iter().filter(is_same_package).collect();
        available.retain(|record| !replaced.iter().any(|package| package.conda_name == name_of(record)));
        replaced.into_iter().filter_map(stand_in).collect()
    }

    fn unusable(&self, available: &[RepoDataRecord], variants: &Variants) -> Exclusions {
        let is_torch_a_wheel = self.is_from_pip("pytorch");
        let mut excluded = Exclusions::new();
        for record in available {
            if variants.is_barred(record) {
                excluded.insert(record.url.clone(), "it is a build without CUDA".into());
            } else if variants.is_unwanted_cuda(record) {
                excluded.insert(record.url.clone(), "it is CUDA, and this environment is for the CPU".into());
            } else if is_torch_a_wheel && name_of(record) == "libtorch" {
                excluded.insert(record.url.clone(), "torch comes from a wheel here".into());
            }
        }
        excluded
    }

    /// A plain account of a requirement that nothing matches; the solver's own is hard to read.
    fn require_candidate(
        &self,
        requirement: &CondaRequirement,
        own_channel: Option<&Url>,
        available: &[RepoDataRecord],
        excluded: &Exclusions,
    ) -> Result<()> {
        let is_candidate = |record: &&RepoDataRecord| {
            name_of(record) == requirement.name() && own_channel.is_none_or(|channel| is_in(channel, record))
        };
        let (usable, unusable): (Vec<_>, Vec<_>) =
            available.iter().filter(is_candidate).partition(|record| !excluded.contains_key(&record.url));
        if usable.iter().any(|record| requirement.matches(&record.package_record)) {
            return Ok(());
        }

        let searched = own_channel.map_or(&self.channels[..], std::slice::from_ref);
        let verb = if searched.len() > 1 { "have" } else { "has" };
        let (offer, hint) = if usable.is_empty() && unusable.is_empty() {
            ("no package of that name".into(), "check the name; a PyPI package goes after --pip, or under `pip:`")
        } else {
            (describe_offer(requirement.spec(), &usable, &unusable), "ask for a version that is there")
        };
        let found = format!("{} {verb} {offer}", text::join(searched.iter().map(channel::label), " and "));
        Err(Conflict::CondaUnavailable {
            requirement: requirement.clone(),
            platform: self.target.platform,
            found,
            hint,
        }
        .into())
    }

    /// How long after `as_of` it was published, rounded up; 0 for what is pinned, undated or plumbing.
    pub fn years_late(&self, record: &RepoDataRecord) -> i64 {
        let package = &record.package_record;
        let Some((as_of, published)) = self.as_of.zip(package.timestamp) else { return 0 };
        let delay = Timestamp::from(published).duration_since(as_of);
        let is_pinned = |asked: &CondaRequirement| asked.name() == name_of(record) && asked.pin().is_some();
        if !delay.is_positive() || plumbing::must_be_current(name_of(record)) || self.requirements.iter().any(is_pinned)
        {
            return 0;
        }
        1 + delay.as_hours() / (365 * 24)
    }

    fn is_disfavored(&self, record: &RepoDataRecord) -> bool {
        let is_other = |shared: &Version| *shared != Version::of(&record.package_record.version);
        self.shared.get(name_of(record)).is_some_and(is_other)
            || self
                .favored
                .iter()
                .any(|favored| favored.name() == name_of(record) && !favored.matches(&record.package_record))
    }
}

/// All that the solver's thread needs.
struct SolverInput {
    problem: CondaProblem,
    newest_cuda: CudaVersion,
    available: Vec<RepoDataRecord>,
    stand_ins: Vec<RepoDataRecord>,
    excluded: Exclusions,
    token: CancellationToken,
}

impl SolverInput {
    /// For the oldest processor that has a solution, since a lock serves other machines too.
    fn solve(self) -> Result<Vec<RepoDataRecord>> {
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
        let virtual_packages = self.problem.target.virtual_packages(self.newest_cuda, processor_level);
        // The channels' own records, since a preferred one may be excluded by now, or gone.
        let is_preferred = |record: &&RepoDataRecord| {
            !self.excluded.contains_key(&record.url) && self.problem.preferred.iter().any(|old| old.url == record.url)
        };
        // One source for each channel: two channels may hold a file of the same name.
        let by_channel = self.available.chunk_by(|a, b| a.channel == b.channel).chain([&self.stand_ins[..]]);
        let task = SolverTask {
            locked_packages: self.available.iter().filter(is_preferred).collect(),
            virtual_packages: virtual_packages.iter().filter_map(|text| virtual_package(text)).collect(),
            specs: self.problem.requirements.iter().map(|requirement| requirement.spec().clone()).collect(),
            constraints: self.problem.constraints.iter().map(|constraint| constraint.spec().clone()).collect(),
            timeout: Some(TIME_LIMIT),
            // Strict priority would let the nvidia channel hide conda-forge's packages.
            channel_priority: ChannelPriority::Flexible,
            excluded_candidates: self.excluded.clone(),
            cancellation_token: Some(self.token.clone()),
            ..SolverTask::from_iter(by_channel)
        };
        Ok(resolvo::Solver.solve(task)?.records)
    }
}

fn name_of(record: &RepoDataRecord) -> &str {
    record.package_record.name.as_normalized()
}

fn is_in(channel: &Url, record: &RepoDataRecord) -> bool {
    record.channel.as_deref() == Some(channel.as_str())
}

/// What the channels have in place of what was asked for.
fn describe_offer(spec: &MatchSpec, usable: &[&RepoDataRecord], unusable: &[&RepoDataRecord]) -> String {
    let has_version = |record: &&RepoDataRecord| {
        spec.version.as_ref().is_none_or(|version| version.matches(&record.package_record.version))
    };
    if let Some(other) = usable.iter().copied().rfind(has_version) {
        return format!("only other builds, such as {}", other.package_record.build);
    }
    if unusable.iter().any(has_version) {
        return "only builds without CUDA".into();
    }
    let mut versions: Vec<_> = usable.iter().map(|record| record.package_record.version.version()).collect();
    versions.sort();
    versions.dedup();
    match versions.as_slice() {
        [first, .., last] if versions.len() > 8 => format!("other versions, from {first} to {last}"),
        _ => format!("only {}", text::join(versions, ", ")),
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

fn stand_in(package: &FromPip) -> Option<RepoDataRecord> {
    let version = package.version.public();
    let package_record = PackageRecord::new(
        package.conda_name.parse().ok()?,
        VersionWithSource::from_str(version).ok()?,
        STAND_IN.parse().ok()?,
    );
    let file = format!("{}-{version}-{STAND_IN}.conda", package.conda_name);
    Some(RepoDataRecord {
        package_record,
        identifier: file.parse().ok()?,
        url: format!("{STAND_IN}:{file}").parse().ok()?,
        channel: None,
    })
}

#[cfg(test)]
mod tests {
    use rattler_conda_types::Subdir;

    use super::*;
    use crate::{
        model::target::{self, Accelerator},
        resolve::sample::{Channels, requirements},
    };

    fn solve(channels: &Channels, problem: &CondaProblem) -> Result<Vec<String>> {
        let records = problem.solve(&channels.context, channels.context.sources()?)?;
        Ok(records.iter().map(|record| record.identifier.to_file_name().replace(".conda", "")).collect())
    }

    fn problem(channels: &Channels, asked: &[&str]) -> CondaProblem {
        let target =
            Target { platform: Subdir::Linux64, accelerator: Accelerator::AnyCuda, glibc: target::usual_glibc() };
        CondaProblem::new(target, vec![channels.url("conda-forge")], requirements(asked))
    }

    #[test]
    fn a_cpu_build_is_taken_only_on_request() {
        let channels = Channels::with(&[("conda-forge", "pytorch 2.0 cpu_0"), ("conda-forge", "pytorch 1.9 cuda_0")]);
        let mut problem = problem(&channels, &["pytorch"]);
        assert_eq!(solve(&channels, &problem).unwrap(), ["pytorch-1.9-cuda_0"]);
        problem.target.accelerator = Accelerator::Cpu { beside_cuda: None };
        assert_eq!(solve(&channels, &problem).unwrap(), ["pytorch-2.0-cpu_0"]);
    }

    #[test]
    fn a_wheel_stands_in_for_its_conda_package() {
        let channels =
            Channels::with(&[("conda-forge", "timm 1 0, pytorch >=2"), ("conda-forge", "timm 0.5 0, pytorch")]);
        let mut problem = problem(&channels, &["timm"]);
        problem.from_pip.push(FromPip { conda_name: "pytorch".into(), version: Version::of("1.12.1+cu113") });
        assert_eq!(solve(&channels, &problem).unwrap(), ["timm-0.5-0"]);
    }

    #[test]
    fn a_requirement_that_nothing_matches_is_told_what_there_is() {
        let channels = Channels::with(&[("conda-forge", "pytorch 2.0 cpu_0"), ("conda-forge", "pytorch 1.9 cuda_0")]);
        for (asked, expected) in [
            ("pytorch=2.0", "only builds without CUDA"),
            ("pytorch=3", "only 1.9"),
            ("pytorch=1.9=x", "only other builds, such as cuda_0"),
            ("torch", "no package of that name"),
        ] {
            let error = solve(&channels, &problem(&channels, &[asked])).unwrap_err();
            let Some(Conflict::CondaUnavailable { found, .. }) = error.conflict() else { panic!("{error}") };
            assert_eq!(*found, format!("conda-forge has {expected}"));
        }
    }
}
