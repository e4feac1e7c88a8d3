//! Solves again until the solution avoids the known breakages, and holds the CUDA libraries that its packages need.
//!
//! What cannot be mended is left as it was asked for, and the checks will tell.

use crate::{
    catalog::{
        breakages::Breakage,
        cuda_suppliers::Supplier,
        known_packages::{KnownPackage, WheelBuild},
    },
    model::{
        code::Code,
        conda_requirement::CondaRequirement,
        error::Result,
        framework,
        lock::{Locked, Note},
        pip_requirement::PipRequirement,
        template::{Bounds, Recipe},
    },
    resolve::{attempt::Attempt, cuda_users, frameworks},
    util::text,
};

pub fn lock(attempt: &Attempt) -> Result<Locked> {
    let mut solution =
        Solution { attempt, recipe: attempt.recipe.clone(), locked: frameworks::lock(attempt)?, notes: Vec::new() };
    solution.avoid_breakages()?;
    if attempt.platform.is_linux() && !attempt.manifest().asks_for_cpu() && !attempt.is_without_cuda() {
        solution.serve_cuda()?;
    }
    solution.locked.notes.extend(solution.notes);
    Ok(solution.locked)
}

struct Solution<'a> {
    attempt: &'a Attempt<'a>,
    /// The attempt's own, with all that has been added.
    recipe: Recipe,
    locked: Locked,
    notes: Vec<Note>,
}

impl Solution<'_> {
    /// `None` where the recipe has no solution, or only a worse one.
    fn solve(&self, recipe: &Recipe) -> Result<Option<Locked>> {
        let mut previous = Locked { conda: self.locked.conda.clone(), ..self.attempt.previous.clone() };
        previous.pypi.retain(|package| !framework::is_part(&package.name));
        previous.pypi.extend(self.locked.pypi.iter().filter(|package| framework::is_part(&package.name)).cloned());
        match frameworks::lock(&Attempt { recipe, previous: &previous, ..*self.attempt }) {
            Ok(locked) => Ok(self.is_no_worse(&locked).then_some(locked)),
            Err(error)
                if error.is_conflict() || error.pypi_failure().is_some_and(|failure| failure.building.is_some()) =>
            {
                tracing::info!("the solution stays as it is: {error}");
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    /// Another framework, or compiling a release that has no wheel for this Python, would do more harm than the fault.
    fn is_no_worse(&self, mended: &Locked) -> bool {
        let had_wheel = |name: &str| {
            self.locked
                .pypi_package(name)
                .is_some_and(|before| before.is_wheel() && !before.file_name().ends_with("-any.whl"))
        };
        mended.frameworks() == self.locked.frameworks()
            && mended.pypi.iter().all(|package| package.is_wheel() || !had_wheel(&package.name))
    }

    /// Says whether the recipe has a solution that is no worse, which then replaces this one.
    fn adopt(&mut self, recipe: Recipe) -> Result<bool> {
        let Some(locked) = self.solve(&recipe)? else { return Ok(false) };
        self.locked = locked;
        self.recipe = recipe;
        Ok(true)
    }

    /// `None` where the user pins the package.
    fn bounded(&self, bounds: &[&PipRequirement]) -> Option<Recipe> {
        let in_conda = |bound: &&PipRequirement| {
            let provider = self.locked.conda_provider(bound.identity())?;
            CondaRequirement::parse(&format!("{} {}", provider.name.as_normalized(), bound.range())).ok()
        };
        let wanted = Bounds {
            conda: bounds.iter().filter_map(in_conda).collect(),
            pip: bounds.iter().copied().cloned().collect(),
        };
        let mut recipe = self.recipe.clone();
        recipe.bounds.extend(wanted.clone());
        (self.attempt.inputs.bounds_to_apply(&wanted) == wanted).then_some(recipe)
    }

    fn avoid_breakages(&mut self) -> Result<()> {
        let table = &self.attempt.context().catalog.breakages;
        let mut tried: Vec<&PipRequirement> = Vec::new();
        let mut applied = Vec::new();
        loop {
            let mut rows = table.among(&|name| self.locked.distribution_version(name));
            rows.retain(|row| row.bound.as_ref().is_some_and(|bound| !tried.contains(&bound)));
            // One package at a time, so that a bound that conflicts does not cost the others.
            let Some(name) = rows.first().copied().map(bounded_name) else { break };
            rows.retain(|row| bounded_name(row) == name);
            let bounds: Vec<_> = rows.iter().filter_map(|row| row.bound.as_ref()).collect();
            if let Some(recipe) = self.bounded(&bounds)
                && self.adopt(recipe)?
            {
                applied.extend(rows.into_iter().map(breakage_note));
            }
            tried.extend(bounds);
        }

        // A later solve starts from the bounded versions, and so would not see why they are held.
        let version_of = |name: &str| self.locked.distribution_version(name);
        let holding = table.0.iter().filter(|row| row.threatens(&version_of) && !row.is_out_of_bounds(&version_of));
        let mut noted = Vec::new();
        for row in holding.filter(|row| version_of(bounded_name(row)).is_some()) {
            let note = breakage_note(row);
            if (applied.contains(&note) || self.attempt.previous.notes.contains(&note))
                && !noted.contains(&bounded_name(row))
            {
                noted.push(bounded_name(row));
                self.notes.push(note);
            }
        }
        Ok(())
    }

    fn serve_cuda(&mut self) -> Result<()> {
        let catalog = &self.attempt.context().catalog;
        let stated = self.attempt.cuda();
        for user in cuda_users::among(catalog, &self.locked, stated) {
            if !cuda_users::lacking(user.build, &self.locked).is_empty() {
                self.prefer_matching_release(&user.name, user.known, user.build)?;
            }
        }
        for user in cuda_users::among(catalog, &self.locked, stated) {
            let lacking = cuda_users::lacking(user.build, &self.locked);
            if !lacking.is_empty() {
                self.add_libraries(&user.name, user.build, &lacking)?;
            }
        }
        if let Some((name, packages)) = cuda_users::lacking_compiler(self.attempt, &self.locked) {
            let added = text::join(packages.iter().map(CondaRequirement::name), ", ");
            if self.adopt(Recipe { conda: [self.recipe.conda.clone(), packages].concat(), ..self.recipe.clone() })? {
                let message = format!("{name} compiles kernels as it runs, so the lock has {added}");
                self.notes.push(Note::new(Code::CudaLibrariesAdded, message));
            }
        }
        Ok(())
    }

    /// An open version goes back to the releases for the environment's CUDA, unless that moves what else was asked for.
    fn prefer_matching_release(&mut self, name: &str, known: &KnownPackage, taken: &WheelBuild) -> Result<()> {
        let Some(cuda) = self.attempt.cuda().or(self.locked.cuda_of_wheels()) else { return Ok(()) };
        let releases =
            known.releases_for(cuda.major(), None).filter(|other| taken.cuda != cuda.major() && other.is_named(name));
        let Some(releases) = releases else { return Ok(()) };
        let Some(recipe) = self.bounded(&[&releases]) else { return Ok(()) };
        let Some(locked) = self.solve(&recipe)? else { return Ok(()) };
        let stays = |other: &str| locked.distribution_version(other) == self.locked.distribution_version(other);
        if self.attempt.asked().of_pip().map(PipRequirement::identity).all(|asked| asked == name || stays(asked)) {
            self.notes.push(Note::new(
                Code::BreakageAvoided,
                format!("{releases}: these releases are for CUDA {}", cuda.major()),
            ));
            self.locked = locked;
            self.recipe = recipe;
        }
        Ok(())
    }

    /// From where the environment has its CUDA. Two versions of cuDNN fit only as one wheel and one conda package.
    fn add_libraries(&mut self, name: &str, build: &WheelBuild, lacking: &[Supplier]) -> Result<()> {
        let is_condas = framework::CUDA_RUNTIMES
            .iter()
            .any(|runtime| self.locked.conda_version(runtime).is_some_and(|version| version.major() == build.cuda));
        let mut recipes = Vec::new();
        let both_there = (is_condas, is_condas);
        let cudnn_elsewhere = (is_condas, !is_condas);
        let both_elsewhere = (!is_condas, !is_condas);
        for (cuda_by_conda, cudnn_by_conda) in [both_there, cudnn_elsewhere, both_elsewhere] {
            let mut recipe = self.recipe.clone();
            let mut added = Vec::new();
            for supplier in lacking {
                let by_conda = if supplier.is_cudnn() { cudnn_by_conda } else { cuda_by_conda };
                if by_conda {
                    recipe.conda.push(supplier.conda());
                    added.push(supplier.conda().name().to_string());
                } else {
                    recipe.pip.push(supplier.wheel(self.attempt.cuda()));
                    added.push(supplier.wheel(None).identity().to_string());
                }
            }
            recipes.push((recipe, text::unique(added).join(", ")));
        }
        recipes.dedup();
        for (recipe, added) in recipes {
            if self.adopt(recipe)? {
                self.notes.push(Note::new(
                    Code::CudaLibrariesAdded,
                    format!("{name} needs {build}, so the lock has {added}"),
                ));
                break;
            }
        }
        Ok(())
    }
}

fn bounded_name(row: &Breakage) -> &str {
    row.bound.as_ref().map_or("", PipRequirement::identity)
}

fn breakage_note(row: &Breakage) -> Note {
    Note::new(Code::BreakageAvoided, format!("{}: {}", text::join(&row.bound, ""), row.why))
}
