//! Solves a set of conda requirements.

use std::{
    collections::{HashMap, HashSet},
    str::FromStr,
    sync::Arc,
    time::Instant,
};

use jiff::Timestamp;
use rattler_conda_types::{MatchSpec, PackageRecord, RepoDataRecord, Subdir, VersionWithSource};
use rattler_solve::CancellationToken;
use url::Url;

use crate::{
    model::{
        channel, conda_requirement::CondaRequirement, error::Result, errors::conflict::Conflict, package_names,
        plumbing, target::Target, version::Version,
    },
    resolve::{
        conda_index::{self, CondaIndex, Offer, Reach},
        conda_ranking::{self, Demerit},
        conda_variants::Variants,
        solver::{Exclusions, SolverInput},
    },
    sources::{context::Context, settings::addresses::Sources, tasks},
    util::text,
};

/// Marks a record that stands for a wheel, and is no part of the solution.
const STAND_IN: &str = "wheel";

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
        let chosen = self.choose(context, sources, index.offers(&names, Reach::WithDependencies)?)?;
        tracing::info!("conda chose {} in {:.2?}", text::count(chosen.len(), "package"), started.elapsed());
        index.canonical(&chosen)
    }

    /// The same from the preferred packages alone, which needs no index. `None` if they do not suffice.
    pub fn solve_with_preferred(&self, context: &Context, sources: &Sources) -> Result<Option<Vec<RepoDataRecord>>> {
        let subdirs = [self.target.platform, Subdir::NoArch].map(|subdir| subdir.to_string());
        let offer = |record: &RepoDataRecord| {
            let place = conda_index::place_among(&self.channels, &record.url)?;
            let is_for_target = subdirs.contains(&record.package_record.subdir);
            is_for_target.then(|| Offer { record: record.clone().into(), channel: Some(place) })
        };
        match self.choose(context, sources, self.preferred.iter().filter_map(offer).collect()) {
            Ok(chosen) => Ok(Some(chosen.into_iter().map(|offer| Arc::unwrap_or_clone(offer.record)).collect())),
            Err(error) if error.is_conflict() => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Sorted by name.
    fn choose(&self, context: &Context, sources: &Sources, mut available: Vec<Offer>) -> Result<Vec<Offer>> {
        let stand_ins = self.replace_by_stand_ins(&mut available);
        let variants = Variants::among(&available, &self.requirements, &self.target);
        let excluded = self.exclusions(context, sources, &available, &variants)?;
        let demerit = |record: &RepoDataRecord| Demerit {
            is_disfavored: variants.is_second_choice(record) || self.is_disfavored(record),
            years_late: if self.may_be_later { self.years_late(record) } else { 0 },
        };
        let token = CancellationToken::new();
        let input = SolverInput {
            target: self.target.clone(),
            requirements: self.requirements.clone(),
            constraints: self.constraints.clone(),
            newest_cuda: context.catalog.cuda.newest(),
            available: conda_ranking::ranked(&available, demerit, |record| variants.is_first_choice(record)),
            preferred: self.preferred_among(&available, &excluded),
            stand_ins,
            excluded,
            token: token.clone(),
        };
        let solved = context.block_on(tasks::blocking(move || input.solve()));
        token.cancel();
        let chosen: HashSet<_> = solved
            .inspect_err(|error| tracing::info!("conda: {error}"))?
            .into_iter()
            .map(|record| record.url)
            .collect();
        available.retain(|offer| chosen.contains(&offer.record.url));
        available.sort_by(|a, b| a.record.package_record.name.cmp(&b.record.package_record.name));
        available.dedup_by(|a, b| a.record.url == b.record.url);
        Ok(available)
    }

    /// The addresses of the channels' own records, since a preferred one may be excluded by now, or gone.
    fn preferred_among(&self, available: &[Offer], excluded: &Exclusions) -> HashSet<Url> {
        let by_name: HashMap<_, _> = self.preferred.iter().map(|record| (name_of(record), record)).collect();
        let is_preferred = |offer: &&Offer| {
            by_name.get(name_of(&offer.record)).is_some_and(|old| {
                old.identifier == offer.record.identifier
                    && old.package_record.subdir == offer.record.package_record.subdir
                    && conda_index::place_among(&self.channels, &old.url) == offer.channel
            })
        };
        let preferred = available.iter().filter(is_preferred).map(|offer| &offer.record.url);
        preferred.filter(|url| !excluded.contains_key(url)).cloned().collect()
    }

    /// Takes the packages that pip will install out of `available`, and returns a record to stand for each.
    fn replace_by_stand_ins(&self, available: &mut Vec<Offer>) -> Vec<Arc<RepoDataRecord>> {
        // PyPI's `tk` or `ninja` is not conda's: only a Python package can be stood in for.
        let is_same_package = |package: &&FromPip| {
            let mut namesakes =
                available.iter().filter(|offer| name_of(&offer.record) == package.conda_name).peekable();
            namesakes.peek().is_none()
                || namesakes.any(|offer| !package_names::provided_by(&offer.record.package_record).is_empty())
        };
        let replaced: Vec<_> = self.from_pip.iter().filter(is_same_package).collect();
        available.retain(|offer| !replaced.iter().any(|package| package.conda_name == name_of(&offer.record)));
        replaced.into_iter().filter_map(stand_in).map(Arc::new).collect()
    }

    /// An error where they leave nothing for one of the requirements.
    fn exclusions(
        &self,
        context: &Context,
        sources: &Sources,
        available: &[Offer],
        variants: &Variants,
    ) -> Result<Exclusions> {
        let mut excluded = self.unusable(available, variants);
        for requirement in self.requirements.iter().filter(|requirement| !self.is_from_pip(requirement.name())) {
            let own_channel = requirement
                .channel()
                .map(|name| sources.canonical_channel(&context.variables.expand(name)))
                .transpose()?;
            self.require_candidate(requirement, own_channel.as_ref(), available, &excluded)?;
            if let Some(channel) = own_channel {
                let reason: Arc<str> = format!("it is not from {}", channel::label(&channel)).into();
                let is_elsewhere =
                    |offer: &&Offer| name_of(&offer.record) == requirement.name() && !self.is_in(&channel, offer);
                let elsewhere = available.iter().filter(is_elsewhere);
                excluded.extend(elsewhere.map(|offer| (offer.record.url.clone(), reason.clone())));
            }
        }
        if !self.may_be_later {
            let reason: Arc<str> = "it was published after `as-of`".into();
            let late = available.iter().filter(|offer| self.years_late(&offer.record) > 0);
            excluded.extend(late.map(|offer| (offer.record.url.clone(), reason.clone())));
        }
        Ok(excluded)
    }

    fn is_in(&self, channel: &Url, offer: &Offer) -> bool {
        offer.channel.is_some_and(|place| self.channels[place] == *channel)
    }

    fn unusable(&self, available: &[Offer], variants: &Variants) -> Exclusions {
        let is_torch_a_wheel = self.is_from_pip("pytorch");
        let mut excluded = Exclusions::new();
        for Offer { record, .. } in available {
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
        available: &[Offer],
        excluded: &Exclusions,
    ) -> Result<()> {
        let is_candidate = |offer: &&Offer| {
            name_of(&offer.record) == requirement.name() && own_channel.is_none_or(|channel| self.is_in(channel, offer))
        };
        let candidates = available.iter().filter(is_candidate).map(|offer| &*offer.record);
        let (usable, unusable): (Vec<_>, Vec<_>) = candidates.partition(|record| !excluded.contains_key(&record.url));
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

fn name_of(record: &RepoDataRecord) -> &str {
    record.package_record.name.as_normalized()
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
