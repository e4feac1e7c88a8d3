//! Loosens a conda pin only when it cannot be met, and then to the nearest version that can.

use rattler_conda_types::PackageRecord;

use crate::{
    discover::{foreign_file::Revived, input_files, intent, repairs},
    model::{
        channel, conda_requirement::CondaRequirement, error::Result, framework, manifest::Manifest, package_names,
        pip_line::PipLine, pip_requirement::PipRequirement, version::Version,
    },
    resolve::{
        conda_index::{CondaIndex, Reach},
        releases,
        resolver::Resolver,
    },
    util::text,
};

/// Each costs a solve.
const SERIES_TRIED: usize = 8;

/// One requirement, and what to try in its place.
struct Entry {
    written: CondaRequirement,
    /// The strictest first.
    choices: Vec<CondaRequirement>,
    /// Why the written form is not among the choices.
    unavailable: Option<&'static str>,
    is_python_package: bool,
    /// The same release on PyPI, where the channels cannot meet the pin.
    on_pypi: Option<(String, Version)>,
}

/// The framework and its CUDA are what the file is about, so they are never loosened.
fn is_essential(name: &str) -> bool {
    framework::CUDA_RUNTIMES.contains(&name) || framework::is_part(name)
}

pub fn loosen(resolver: &Resolver, revived: &mut Revived) -> Result<()> {
    let mut entries = entries(resolver, revived)?;
    move_to_pip(resolver, revived, &mut entries)?;
    // Python first, then what the user imports; the libraries beneath give way to those.
    entries.sort_by_key(|entry| (!entry.written.is_python(), !entry.is_python_package));

    // An export's lines may be dropped, but for Python's.
    let is_required = |choice: &CondaRequirement| !revived.is_export || choice.is_python();
    let loosest = entries.iter().filter_map(|entry| entry.choices.last().cloned());
    // The resolver gives way on the date by itself.
    let manifest = Manifest { as_of: None, conda: loosest.filter(is_required).collect(), ..revived.manifest.clone() };
    let mut search = Search { resolver, manifest };
    // pip's pins stand in for conda's packages, and ran last, so they hold if they can.
    if search.solve(&[]).is_err() {
        search.manifest.pip.clear();
    }
    if !revived.is_export {
        search.solve(&[])?;
    }

    for (entry, choice) in entries.iter().zip(search.accept(&entries)?) {
        if choice.as_ref() == Some(&entry.written) {
            continue;
        }
        let reason = entry.unavailable.unwrap_or("it conflicts with the framework, Python or an earlier pin");
        let versions = entry.written.pin().zip(choice.as_ref().and_then(CondaRequirement::pin));
        revived.repairs.replace(&entry.written, choice.as_ref(), repairs::with_caution(reason, versions));
        let replaced = |asked| if asked == entry.written { choice.clone() } else { Some(asked) };
        revived.manifest.conda = revived.manifest.conda.drain(..).filter_map(replaced).collect();
    }
    Ok(())
}

/// Compares each requirement with the channels' records.
fn entries(resolver: &Resolver, revived: &Revived) -> Result<Vec<Entry>> {
    let context = resolver.context;
    let manifest = &revived.manifest;
    let sources = context.sources_for(&input_files::read(manifest.clone())?)?;
    let is_allowed = |channel: &str| sources.allows_channel(&context.variables.expand(channel));
    let named =
        manifest.channels.iter().map(String::as_str).chain(manifest.conda.iter().filter_map(CondaRequirement::channel));
    let allowed = named.chain([channel::CONDA_FORGE]).filter(|name| is_allowed(name));
    let channels = text::unique(
        allowed.map(|name| sources.canonical_channel(&context.variables.expand(name))).collect::<Result<Vec<_>>>()?,
    );
    let names: Vec<_> = manifest.conda.iter().map(CondaRequirement::name).collect();
    let index = CondaIndex { context, sources: &sources, channels: &channels, platform: resolver.default_platform };
    let records = index.records(&names, Reach::Named)?;

    let python = manifest.python_pin();
    let mut entries = Vec::new();
    for written in &manifest.conda {
        let own: Vec<_> = records
            .iter()
            .map(|record| &record.package_record)
            .filter(|record| record.name.as_normalized() == written.name())
            .collect();
        let is_met = |choice: &CondaRequirement| {
            choice.channel().is_none_or(is_allowed)
                && own.iter().any(|record| choice.matches(record) && runs_on(record, python.as_ref()))
        };
        // The template sees to its companions, by whichever route.
        if manifest.template.is_some() && written.is_bare() && framework::COMPANIONS.contains(&written.name()) {
            continue;
        }
        let mut entry = entry(written, &own, is_met)?;
        // So that the solve fails on it, and says why.
        if entry.choices.is_empty() && (!revived.is_export || is_essential(written.name())) {
            entry.choices.push(written.clone());
        }
        entries.push(entry);
    }
    Ok(entries)
}

/// `own` are the records of that name.
fn entry(
    written: &CondaRequirement,
    own: &[&PackageRecord],
    is_met: impl Fn(&CondaRequirement) -> bool,
) -> Result<Entry> {
    let same_release = [written.clone(), written.without_channel()];
    let is_exact = same_release.iter().any(&is_met);
    let is_python_package = own.iter().any(|record| !package_names::provided_by(record).is_empty());
    // Code imports a Python package, and counts on its interface. The libraries beneath have more room.
    let looser = if is_python_package { nearest_forms(written, own, &is_met)? } else { wider_forms(written)? };
    let choices = text::unique(same_release.into_iter().chain(looser).filter(&is_met));
    let unavailable = if choices.first() == Some(written) {
        None
    } else if own.is_empty() {
        Some("no channel that is allowed has it")
    } else if is_exact {
        Some("its channel is not allowed here")
    } else {
        Some("the channels have no such build for this Python")
    };

    // A name alone could be anyone's on PyPI; the same version, or conda's word, makes it the same package.
    let may_move =
        !is_exact && !is_essential(written.name()) && written.name() != "pip" && (is_python_package || own.is_empty());
    let on_pypi =
        if may_move { package_names::pypi_names(written.name()).into_iter().next().zip(written.pin()) } else { None };
    Ok(Entry { written: written.clone(), choices, unavailable, is_python_package, on_pypi })
}

/// The nearest version that there is, then the nearest minor versions, then any.
fn nearest_forms(
    written: &CondaRequirement,
    own: &[&PackageRecord],
    is_met: impl Fn(&CondaRequirement) -> bool,
) -> Result<Vec<CondaRequirement>> {
    let Some(pin) = written.pin().filter(|_| !is_essential(written.name())) else { return wider_forms(written) };
    let form = |version: &Version| written.rewritten(&format!("{}={version}", written.name()));
    let mut versions: Vec<_> = own.iter().map(|record| Version::of(&record.version)).collect();
    versions.retain(|version| version.is_plain() && form(version).is_ok_and(|form| is_met(&form)));
    let nearest = pin.nearest_among(versions);
    let series = text::unique(nearest.iter().map(|version| version.series().to_string())).into_iter().map(Version::of);
    let forms = nearest.first().cloned().into_iter().chain(series.take(SERIES_TRIED)).map(|version| form(&version));
    Ok(forms.chain([written.rewritten(written.name())]).collect::<Result<_, _>>()?)
}

/// `a=1.2`, `a=1` and `a`, for `a=1.2.3`.
fn wider_forms(written: &CondaRequirement) -> Result<Vec<CondaRequirement>> {
    let name = written.name();
    if is_essential(name) {
        return Ok(Vec::new());
    }
    let mut wider = written.pin().map(|pin| pin.wider()).unwrap_or_default();
    // Another minor version of Python is another environment.
    wider.retain(|version| !written.is_python() || version.numbers().len() > 1);
    let mut forms: Vec<_> = wider.iter().map(|version| format!("{name}={version}")).collect();
    if !written.is_python() {
        forms.push(name.into());
    }
    Ok(forms.iter().map(|form| written.rewritten(form)).collect::<Result<_, _>>()?)
}

fn runs_on(record: &PackageRecord, python: Option<&Version>) -> bool {
    let Some(python) = python else { return true };
    let needs = record.depends.iter().filter(|needed| package_names::leading_name(needed) == "python");
    let mut ranges = needs.filter_map(|needed| CondaRequirement::parse(needed).ok()?.spec().version.clone());
    ranges.all(|range| intent::allows_python(&range.to_string(), &python.series()))
}

/// Hands pip the pins that only PyPI can meet.
fn move_to_pip(resolver: &Resolver, revived: &mut Revived, entries: &mut Vec<Entry>) -> Result<()> {
    let python = revived.manifest.python_pin().unwrap_or_default();
    let (movable, releases): (Vec<_>, Vec<_>) =
        entries.iter().filter_map(|entry| Some((entry.written.clone(), entry.on_pypi.clone()?))).unzip();
    let pip = input_files::read(revived.manifest.clone())?.pip;
    let on_pypi = releases::pinned(resolver.context, &pip, &releases)?;
    // Backwards, since each goes to the front of pip's list.
    for (index, written) in movable.iter().enumerate().rev() {
        if !on_pypi[index].as_ref().is_some_and(|release| release.has_wheel_for(&python, resolver.default_platform)) {
            continue;
        }
        let (name, version) = &releases[index];
        let pin = PipRequirement::parse(&format!("{name}=={version}"))?;
        revived
            .repairs
            .add(format!("{written} -> pip's {pin}"), "the channels have no such build for this Python, and PyPI has");
        revived.manifest.conda.retain(|asked| asked != written);
        revived.manifest.pip.insert(0, PipLine::Requirement(pin));
        entries.retain(|entry| entry.written != *written);
    }
    Ok(())
}

struct Search<'a> {
    resolver: &'a Resolver<'a>,
    /// Its conda list holds the loosest form of each required entry, which no pin may rule out; then those accepted.
    manifest: Manifest,
}

impl Search<'_> {
    fn solve(&self, trial: &[CondaRequirement]) -> Result<()> {
        let manifest = Manifest { conda: [&self.manifest.conda, trial].concat(), ..self.manifest.clone() };
        self.resolver.try_conda(&input_files::read(manifest)?).map(drop)
    }

    /// Keeps these from now on, if they have a solution beside those kept so far.
    fn try_keeping(&mut self, trial: Vec<CondaRequirement>) -> Result<bool> {
        match self.solve(&trial) {
            Ok(()) => self.manifest.conda.extend(trial),
            Err(error) if error.is_conflict() => return Ok(false),
            Err(error) => return Err(error),
        }
        Ok(true)
    }

    /// The choice for each entry; `None` drops it. Halving finds a few culprits among hundreds of pins in few solves.
    fn accept(&mut self, entries: &[Entry]) -> Result<Vec<Option<CondaRequirement>>> {
        let strictest: Vec<_> = entries.iter().map(|entry| entry.choices.first().cloned()).collect();
        if self.try_keeping(strictest.iter().flatten().cloned().collect())? {
            return Ok(strictest);
        }
        match entries {
            // What is left conflicts by itself; solving it again gives the error.
            [] => self.solve(&[]).map(|()| Vec::new()),
            [entry] => Ok(vec![self.accept_looser(entry)?]),
            _ => {
                let (first, second) = entries.split_at(entries.len() / 2);
                Ok([self.accept(first)?, self.accept(second)?].concat())
            }
        }
    }

    fn accept_looser(&mut self, entry: &Entry) -> Result<Option<CondaRequirement>> {
        for choice in entry.choices.iter().skip(1) {
            if self.try_keeping(vec![choice.clone()])? {
                return Ok(Some(choice.clone()));
            }
        }
        if !is_essential(entry.written.name()) && !entry.written.is_python() {
            return Ok(None);
        }
        self.solve(&entry.choices)?;
        Ok(entry.choices.first().cloned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pin_widens_one_step_at_a_time_but_not_pythons_or_the_frameworks() {
        for (written, expected) in [
            ("scipy=1.2.3=py37_0", "scipy=1.2 scipy=1 scipy"),
            ("scipy>=1", "scipy"),
            ("gym=0.21.0", "gym=0.21 gym"),
            ("jaxlib=0.3.14", ""),
            ("python=3.7.4", "python=3.7"),
            ("pytorch=1.4.0", ""),
            ("cudatoolkit=10.1.243", ""),
        ] {
            assert_eq!(text::join(wider_forms(&CondaRequirement::parse(written).unwrap()).unwrap(), " "), expected);
        }
    }
}
