//! Loosens a pin only when it cannot be met, and one step at a time: to its minor version, its major, then none.

use rattler_conda_types::{Matches, RepoDataRecord, Subdir};

use super::{Revived, intent, settle};
use crate::{
    context::Context,
    error::{Error, Result},
    packages::names,
    resolve::{self, Update, own},
    spec::{
        Spec, conda,
        pip::{self, Line},
    },
    support::version::dotted,
};

/// Stops a file whose every line is wrong from taking hours.
const PIP_STEPS: usize = 120;

fn is_untouchable(name: &str) -> bool {
    own::RUNTIMES.contains(&name)
        || ["torch", "jax", "tensorflow"].iter().any(|framework| intent::names_of(framework).contains(&name))
}

/// `1.2.*` and `1.*` for `1.2.3`.
fn wider(version: &str) -> Vec<String> {
    let (parts, version) = (version.split('.').count(), dotted(version));
    [(parts > 2).then(|| version.series().to_string()), (parts > 1).then(|| version.major().to_string())]
        .into_iter()
        .flatten()
        .filter(|_| !version.is_empty())
        .collect()
}

/// One conda requirement, and what to try in its place.
struct Entry {
    written: String,
    /// The strictest first.
    choices: Vec<String>,
    /// Why the written form is not among the choices.
    unavailable: Option<String>,
    is_python_package: bool,
}

pub fn conda(context: &Context, revived: &mut Revived, platform: Subdir) -> Result<()> {
    let mut entries = entries(context, revived, platform)?;
    // Python first, then what the user imports; the libraries beneath give way to those.
    entries.sort_by_key(|entry| (conda::name_in(&entry.written) != "python", !entry.is_python_package));
    let mut search = Search {
        context,
        spec: revived.spec.clone(),
        platform,
        may_drop: revived.is_export,
        accepted: Vec::new(),
        pending: entries.iter().filter_map(|entry| entry.choices.last().cloned()).collect(),
    };
    // The resolver gives way on the date by itself. pip's pins stand in for conda's packages, and ran last, so they hold if they can.
    search.spec.as_of = None;
    if search.solve(&[]).is_err() {
        search.spec.pip.clear();
    }
    if !search.may_drop {
        search.solve(&[])?;
    }
    let chosen = search.accept(&entries)?;
    for (entry, choice) in entries.iter().zip(chosen).filter(|(entry, choice)| choice.as_ref() != Some(&entry.written))
    {
        let reason = entry.unavailable.as_deref().unwrap_or("it collides with the framework, Python or an earlier pin");
        revived.repairs.add(
            choice
                .as_ref()
                .map_or(format!("dropped {}", entry.written), |choice| format!("{} -> {choice}", entry.written)),
            reason,
        );
        revived.spec.conda = revived
            .spec
            .conda
            .drain(..)
            .filter_map(|text| if text == entry.written { choice.clone() } else { Some(text) })
            .collect();
    }
    Ok(())
}

/// Holds each requirement against the channels' records, moving to pip those that only PyPI can meet.
fn entries(context: &Context, revived: &mut Revived, platform: Subdir) -> Result<Vec<Entry>> {
    let sources = revived.spec.sources(context)?;
    let asked =
        revived.spec.conda.iter().map(|text| Ok((text.clone(), conda::parse(text)?))).collect::<Result<Vec<_>>>()?;
    let allowed = |name: &str| {
        sources
            .canonical_channel(&context.variables.expand(name))
            .ok()
            .filter(|url| sources.effective_conda_url(url).is_ok())
    };
    let named = revived
        .spec
        .channels
        .iter()
        .chain(asked.iter().filter_map(|(_, asked)| asked.channel.as_ref()))
        .map(String::as_str)
        .chain(["conda-forge"]);
    let channels: Vec<_> = named.filter_map(allowed).collect::<indexmap::IndexSet<_>>().into_iter().collect();
    let records = resolve::conda::records(
        context,
        &sources,
        &channels,
        platform,
        &asked.iter().map(|(_, asked)| asked.name.clone()).collect::<Vec<_>>(),
        false,
    )?;
    let python =
        asked.iter().find(|(_, asked)| asked.name == "python").and_then(|(_, python)| python.pin()).unwrap_or_default();
    let mut entries = Vec::new();
    let mut for_pypi = Vec::new();
    for (written, asked) in &asked {
        let own: Vec<_> =
            records.iter().filter(|record| record.package_record.name.as_normalized() == asked.name).collect();
        let is_python_package = own.iter().any(|record| !names::provided_by(&record.package_record).is_empty());
        let is_met = |text: &String| {
            conda::parse(text).is_ok_and(|choice| {
                choice.channel.as_ref().is_none_or(|name| allowed(name).is_some())
                    && own.iter().any(|record| choice.spec.matches(&record.package_record) && runs_on(record, &python))
            })
        };
        let steps = asked
            .pin()
            .map(|pin| wider(&pin))
            .unwrap_or_default()
            .into_iter()
            .map(|version| format!("{}={version}", asked.name))
            .chain([asked.name.clone()]);
        let same = [written.clone(), written.rsplit("::").next().unwrap_or(written).into()];
        let steps: Vec<_> = match asked.name.as_str() {
            name if is_untouchable(name) => Vec::new(),
            // Another minor version of Python is another environment.
            "python" => steps.filter(|step| step.contains('.')).collect(),
            _ => steps.collect(),
        };
        let is_exact = same.iter().any(is_met);
        let choices: Vec<_> =
            same.into_iter().chain(steps).filter(is_met).collect::<indexmap::IndexSet<_>>().into_iter().collect();
        let unavailable = (choices.first() != Some(written)).then(|| {
            if own.is_empty() {
                "no channel that is allowed has it"
            } else if is_exact {
                "its channel is not allowed here"
            } else {
                "the channels have no such build for this Python"
            }
            .to_string()
        });
        // A name alone could be anyone's on PyPI; the same version, or conda's word, makes it the same package.
        if !is_exact
            && !is_untouchable(&asked.name)
            && (is_python_package || own.is_empty())
            && let Some((name, pin)) = names::pypi_names(&asked.name).into_iter().next().zip(asked.pin())
        {
            for_pypi.push((entries.len(), (name, pin)));
        }
        let choices = if choices.is_empty() && (!revived.is_export || is_untouchable(&asked.name)) {
            vec![written.clone()]
        } else {
            choices
        };
        entries.push(Entry { written: written.clone(), choices, unavailable, is_python_package });
    }
    let wheels = settle::wheels_of(context, &for_pypi.iter().map(|(_, release)| release.clone()).collect::<Vec<_>>())?;
    for ((index, (name, pin)), _) in for_pypi.iter().zip(wheels).rev().filter(|((_, (name, _)), wheels)| {
        name != "pip" && wheels.iter().any(|wheel| settle::suits(wheel, &python, platform))
    }) {
        let entry = entries.remove(*index);
        revived.repairs.add(
            format!("{} -> pip's {name}=={pin}", entry.written),
            "the channels have no such build for this Python, and PyPI has",
        );
        revived.spec.conda.retain(|text| *text != entry.written);
        revived.spec.pip.insert(0, format!("{name}=={pin}"));
    }
    Ok(entries)
}

fn runs_on(record: &RepoDataRecord, python: &str) -> bool {
    let mut needs = record
        .package_record
        .depends
        .iter()
        .filter(|needed| conda::name_in(needed) == "python")
        .filter_map(|needed| conda::parse(needed).ok()?.spec.version);
    python.is_empty()
        || needs.all(|range| intent::allows_python(&range.to_string(), &dotted(python).series().to_string()))
}

struct Search<'a> {
    context: &'a Context,
    spec: Spec,
    platform: Subdir,
    may_drop: bool,
    accepted: Vec<String>,
    /// The loosest form of every entry, which no earlier pin may rule out.
    pending: Vec<String>,
}

impl Search<'_> {
    fn solve(&self, trial: &[String]) -> Result<()> {
        let required = self.pending.iter().filter(|text| !self.may_drop || conda::name_in(text) == "python");
        resolve::solve_conda(
            self.context,
            &Spec { conda: required.chain(&self.accepted).chain(trial).cloned().collect(), ..self.spec.clone() },
            self.platform,
        )
    }

    fn fits(&mut self, trial: Vec<String>) -> Result<bool> {
        match self.solve(&trial) {
            Err(error) if error.code == "unsolvable" => Ok(false),
            solved => solved.map(|()| self.accepted.extend(trial)).map(|()| true),
        }
    }

    /// The choice for each entry. Halving finds a few culprits among hundreds of pins in few solves.
    fn accept(&mut self, entries: &[Entry]) -> Result<Vec<Option<String>>> {
        let strictest: Vec<_> = entries.iter().map(|entry| entry.choices.first().cloned()).collect();
        if self.fits(strictest.iter().flatten().cloned().collect())? {
            return Ok(strictest);
        }
        match entries {
            [] => self.solve(&[]).map(|()| Vec::new()),
            [entry] => {
                for choice in entry.choices.iter().skip(1) {
                    if self.fits(vec![choice.clone()])? {
                        return Ok(vec![Some(choice.clone())]);
                    }
                }
                let name = conda::name_in(&entry.written);
                if is_untouchable(&name) || name == "python" {
                    self.solve(&entry.choices).map(|()| strictest)
                } else {
                    Ok(vec![None])
                }
            }
            _ => {
                let (first, second) = entries.split_at(entries.len() / 2);
                Ok([self.accept(first)?, self.accept(second)?].concat())
            }
        }
    }
}

fn requirement_in(line: &str) -> Option<pip::Requirement> {
    pip::parse_line(line)
        .ok()?
        .into_iter()
        .find_map(|parsed| if let Line::Requirement(requirement) = parsed { Some(requirement) } else { None })
}

/// The next looser form of a pip line, if it has one.
fn pip_step(line: &str) -> Option<String> {
    let requirement = requirement_in(line)?;
    let versions = requirement.versions.as_ref().filter(|versions| !versions.is_empty())?.to_string();
    let (head, marker) = requirement.text.split_at(requirement.text.find(';').unwrap_or(requirement.text.len()));
    let name = head[..head.find(['=', '<', '>', '!', '~', '('])?].trim();
    let next = match (requirement.pin(), versions.strip_prefix("==").and_then(|rest| rest.strip_suffix(".*"))) {
        (Some(pin), _) if pin.is_local() => Some(pin.clone().without_local().to_string()),
        (Some(pin), _) => wider(&format!("{pin}.0")).first().map(|version| format!("{version}.*")),
        (None, Some(series)) => wider(series).last().map(|version| format!("{version}.*")),
        (None, None) => None,
    };
    Some(format!("{name}{}{marker}", next.map(|version| format!("=={version}")).unwrap_or_default()))
}

pub fn pip(context: &Context, revived: &mut Revived, platform: Subdir, may_build: bool) -> Result<()> {
    let (written, mut lines) = (revived.spec.pip.clone(), revived.spec.pip.clone());
    let main = revived.intent.framework.as_deref().map_or(&[][..], intent::names_of);
    let solve = |lines: &[String]| {
        let is_tried =
            |line: &&String| may_build || requirement_in(line).is_none_or(|requirement| requirement.versions.is_some());
        resolve::resolve(
            context,
            &Spec {
                pip: lines.iter().filter(is_tried).cloned().collect(),
                platforms: vec![platform],
                ..revived.spec.clone()
            },
            None,
            &Update::Nothing,
        )
    };
    let mut reasons = indexmap::IndexMap::new();
    let mut outcome = solve(&lines).map(drop);
    for _ in 0..PIP_STEPS {
        let Some(error) = outcome.as_ref().err() else { break };
        let place = |name: &String| {
            lines.iter().position(|line| {
                requirement_in(line).is_some_and(|asked| asked.name.as_ref() == Some(name))
                    && !main.contains(&name.as_str())
                    && pip_step(line).is_some()
            })
        };
        let unknown = crate::regex!(r"([a-z0-9._-]+) was not found in the package registry")
            .captures(&error.message)
            .map(|found| found[1].to_string());
        let unknown = unknown.and_then(|name| {
            lines.iter().position(|line| requirement_in(line).is_some_and(|asked| asked.name.as_ref() == Some(&name)))
        });
        let Some(index) =
            unknown.map_or_else(|| culprits(error).iter().find_map(place), |index| revived.is_export.then_some(index))
        else {
            break;
        };
        reasons.entry(index).or_insert_with(|| reason(error));
        lines[index] = pip_step(&lines[index]).filter(|_| unknown.is_none()).unwrap_or_default();
        outcome = solve(&lines).map(drop);
    }
    // A pin that gave way early may fit after all, now that the real culprit has.
    for index in reasons.keys().copied().filter(|_| outcome.is_ok() && reasons.len() > 1) {
        let loosened = std::mem::replace(&mut lines[index], written[index].clone());
        if solve(&lines).is_err() {
            lines[index] = loosened;
        }
    }
    for (index, reason) in reasons.into_iter().filter(|(index, _)| outcome.is_ok() && lines[*index] != written[*index])
    {
        revived.repairs.add(
            if lines[index].is_empty() {
                format!("dropped {}", written[index])
            } else {
                format!("{} -> {}", written[index], lines[index])
            },
            reason,
        );
    }
    outcome.map(|()| revived.spec.pip = lines.into_iter().filter(|line| !line.is_empty()).collect())
}

/// The packages that an error blames, the likeliest first: one that another needs gives way before that other.
fn culprits(error: &Error) -> Vec<String> {
    let data = error.data.as_deref().cloned().unwrap_or_default();
    let mut names: Vec<_> = data["pip"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|name| name.as_str().map(String::from))
        .filter(|_| error.code == "unsolvable" || error.code == "build-failed")
        .collect();
    let is_needed = |name: &String| {
        ["depends on ", " and "].iter().any(|before| {
            ["=", "<", ">", "!", "{", "["].iter().any(|after| {
                error
                    .message
                    .split("you require")
                    .next()
                    .unwrap_or_default()
                    .contains(&format!("{before}{name}{after}"))
            })
        })
    };
    names.sort_by_key(|name| !is_needed(name));
    // A pip pin that stands in for a conda package can be what conda trips over; the deepest is the likeliest.
    let in_conda =
        crate::regex!(r"─ ([a-z0-9_.-]+) ").captures_iter(&error.message).map(|found| pip::normalize_name(&found[1]));
    names.extend(in_conda.collect::<Vec<_>>().into_iter().rev());
    data["building"].as_str().map(String::from).into_iter().chain(names).collect()
}

fn reason(error: &Error) -> String {
    if error.message.starts_with("these conda") {
        return "it collides with a conda package".into();
    }
    if error.code != "unsolvable" {
        return "that version has no wheel for this Python, and does not build".into();
    }
    let because = error.message.lines().nth(1).unwrap_or(&error.message).trim().trim_start_matches("Because ");
    because
        .split(", we can conclude")
        .next()
        .unwrap_or(because)
        .split(" and you require")
        .next()
        .unwrap_or(because)
        .chars()
        .take(160)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pip_pin_widens_one_step_at_a_time() {
        let steps: Vec<_> =
            std::iter::successors(Some("a[x]==1.2.3+cu113; os_name=='posix'".to_string()), |line| pip_step(line))
                .map(|line| line.replace("; os_name=='posix'", ";"))
                .collect();
        assert_eq!(steps, ["a[x]==1.2.3+cu113;", "a[x]==1.2.3;", "a[x]==1.2.*;", "a[x]==1.*;", "a[x];"]);
    }
}
