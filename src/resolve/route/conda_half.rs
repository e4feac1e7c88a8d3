//! What an attempt asks of conda.

use super::{Attempt, left_out};
use crate::{
    error::{Error, Result},
    lock::Note,
    packages::names,
    prefix::guards::PINNED,
    resolve::{conda, own, toolchain},
    settings::channel_label,
    spec::{self, conda::name_in, pip::Input},
};
use rattler_conda_types::RepoDataRecord;
use url::Url;

impl Attempt<'_> {
    fn channels(&self, specs: &[String], notes: &mut Vec<Note>) -> Result<Vec<Url>> {
        let canonical = |name: &str| self.sources.canonical_channel(&self.context.variables.expand(name));
        let mut channels = self.recipe.channels.iter().map(|name| canonical(name)).collect::<Result<Vec<_>>>()?;
        for name in self.spec.channels.iter().filter(|name| *name != "nodefaults") {
            let url = canonical(name)?;
            match self.sources.effective_conda_url(&url) {
                Ok(_) => channels.push(url),
                Err(refusal) => notes
                    .push(Note::new("channel-skipped", format!("{} was not searched: {refusal}", channel_label(&url)))),
            }
        }
        channels.push(canonical("conda-forge")?);
        for name in specs.iter().filter_map(|text| spec::conda::parse(text).ok()?.channel) {
            channels.push(canonical(&name)?);
        }
        Ok(channels.into_iter().collect::<indexmap::IndexSet<_>>().into_iter().collect())
    }

    pub(super) fn conda_problem(&self, input: &Input, notes: &mut Vec<Note>) -> Result<conda::Problem> {
        let asked = |name: &str| self.spec.conda.iter().any(|text| name_in(text) == name);
        let mut specs: Vec<_> = self.recipe.conda.iter().chain(&self.spec.conda).cloned().collect();
        // A bare `python` names no version, so the template's still holds.
        if let Some(template) = self
            .template
            .filter(|_| !self.spec.conda.iter().any(|text| name_in(text) == "python" && text.trim() != "python"))
        {
            specs.push(format!("python {}.*", template.python));
        }
        if self.template.is_some() || asked("python") || !input.requirements.is_empty() {
            specs.push("pip".into());
        }
        let mut from_pip: Vec<_> = self
            .recipe
            .wheels
            .iter()
            .map(|pin| (names::conda_name(&pin.name).to_string(), pin.version.clone()))
            .collect();
        for requirement in &input.requirements {
            if let (Some(name), Some(version)) = (requirement.name.as_deref(), requirement.pin())
                && !asked(names::conda_name(name))
                && !(PINNED.contains(&name) && self.template.is_some())
                && !requirement.text.contains(';')
                && !["python", "pip"].contains(&name)
                && !from_pip.iter().any(|(known, _)| known == names::conda_name(name))
            {
                from_pip.push((names::conda_name(name).into(), version.to_string()));
            }
        }
        let cuda = self.cuda().unwrap_or_else(own::newest_cuda);
        Ok(conda::Problem {
            platform: self.platform,
            channels: self.channels(&specs, notes)?,
            specs,
            constraints: self.spec.unpinned(&self.recipe.bounds.conda)?,
            virtual_packages: conda::virtual_packages(self.platform, &cuda, &self.glibc()),
            preferred: self.previous.conda.clone(),
            from_pip,
            allow_cpu: own::asks_for_cpu(self.spec),
            as_of: self.as_of(),
        })
    }

    pub(super) fn solve_conda(&self, problem: &conda::Problem, notes: &mut Vec<Note>) -> Result<Vec<RepoDataRecord>> {
        let solve = |specs: Vec<String>, as_of| {
            conda::solve(self.context, self.sources, &conda::Problem { specs, as_of, ..problem.clone() })
        };
        let is_unsolvable = |result: &Result<_>| result.as_ref().is_err_and(|error| error.code == "unsolvable");
        let with = |companions: &[String]| [&problem.specs[..], companions].concat();
        let mut companions = self.recipe.companions.clone();
        let mut solved = solve(with(&companions), problem.as_of);
        if is_unsolvable(&solved) && !companions.is_empty() {
            // Judged without the user's other packages, or one of those could push a companion out unnoticed.
            let base: Vec<_> = problem
                .specs
                .iter()
                .filter(|text| !self.spec.conda.contains(text) || name_in(text) == "python")
                .cloned()
                .collect();
            solve(base.clone(), None)?;
            companions.retain(|companion| {
                let fits = !is_unsolvable(&solve([&base[..], std::slice::from_ref(companion)].concat(), None));
                notes.extend((!fits).then(|| left_out(&name_in(companion), self.recipe)));
                fits
            });
            solved = solve(with(&companions), problem.as_of);
        }
        if is_unsolvable(&solved) && problem.as_of.is_some() {
            solved = solve(with(&companions), None);
            notes.push(Note::new(
                "as-of-relaxed",
                "the channels no longer have a set of conda packages as old as `as-of`, so later ones were taken",
            ));
        }
        solved
    }

    /// The problem with the first toolchain that can be had beside its packages.
    pub(super) fn with_toolchain(&self, problem: conda::Problem, notes: &mut Vec<Note>) -> Result<conda::Problem> {
        let cuda = self.cuda().ok_or_else(|| {
            Error::usage("invalid-file", "a toolchain needs a CUDA version")
                .hint("add `template:` or `cuda:` to the spec")
        })?;
        let mut outcome = Ok(problem.clone());
        for choice in toolchain::choices(&cuda, self.platform, &self.glibc()) {
            let channel = choice.channel.as_ref().map(|name| self.sources.canonical_channel(name)).transpose()?;
            let trial = conda::Problem {
                channels: channel.into_iter().chain(problem.channels.clone()).collect(),
                specs: [&problem.specs[..], &choice.specs].concat(),
                ..problem.clone()
            };
            outcome = conda::solve(self.context, self.sources, &conda::Problem { as_of: None, ..trial.clone() })
                .map(|_| trial);
            if !outcome.as_ref().is_err_and(Error::passes_route_over) {
                notes.extend(choice.note);
                break;
            }
        }
        outcome
    }
}
