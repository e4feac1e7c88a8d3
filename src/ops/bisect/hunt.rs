//! Finds the first release at which a command fails.

use std::{collections::HashMap, ffi::OsString};

use crate::{
    discover::manifest_file,
    env::store::{environment::Environment, generation::Generation, project},
    model::{
        error::{Error, Result},
        errors::environment::EnvironmentError,
        lock::Lock,
        locks::Locks,
        manifest::Manifest,
        package_list::{self, PackageSummary},
        pip_line::PipLine,
    },
    ops::{
        bisect::{
            halving::{self, Verdict},
            steps::{self, Step},
            trial::{Laboratory, Trial},
        },
        change::held::Held,
        mend::{after_build, draft::Draft, solving::Solver},
        revive::loosen_pip::LocalCode,
        session::{Confirm, Session},
        update,
        variants::view,
    },
    util::{paths, text},
};

pub struct Hunt<'a> {
    pub environment: Option<&'a str>,
    pub good: &'a str,
    pub bad: &'a str,
    pub command: &'a [OsString],
}

pub struct Found {
    /// The release to blame, such as `numpy 1.24.0`. Several, where they could not be told apart.
    pub culprits: Vec<String>,
    pub last_good: String,
    pub first_bad: String,
    /// How the packages differ between those two.
    pub changes: Vec<String>,
    pub trials: Vec<Trial>,
}

pub fn bisect(session: &Session, hunt: &Hunt, confirm: Confirm) -> Result<Found> {
    let environment = session.environment(hunt.environment)?;
    let (base, lock) = as_it_stands(session, &environment)?;
    let steps = steps::between(session, &base, hunt.good, hunt.bad)?;
    let is_by_day = matches!(steps[0], Step::Day(_));
    let folder = environment.folder.with_file_name(format!(".bisect-{}", paths::file_name(&environment.folder)));
    let held = Held::open(session, Environment { folder, variant: None, ..environment })?;
    let mut laboratory = Laboratory {
        held: &held,
        python: update::locked_python(session, lock.as_ref())?,
        // Between releases of the framework, the other packages stay as they are locked wherever they can.
        solver: Solver {
            previous: lock.filter(|_| !is_by_day).map(Locks::from),
            ..Solver::new(session, LocalCode::MayRun)
        },
        base,
        command: hunt.command,
        trials: Vec::new(),
    };
    let ends = try_ends(&mut laboratory, &steps, confirm)?;
    let mut gap = narrow(&mut laboratory, &steps, ends)?;
    let mut culprits: Vec<_> = gap.steps.iter().map(Step::to_string).collect();
    if let Step::Day(day) = gap.last_good_step {
        let changed = changed_packages(&gap);
        if changed.len() > 1 {
            let with_first = |count: usize| Step::DayWith(day, changed[..count].into());
            let by_package: Vec<_> = (0..=changed.len()).map(with_first).collect();
            let narrower = narrow(&mut laboratory, &by_package, [gap.last_good.clone(), gap.first_bad.clone()])?;
            gap.last_good.packages = narrower.last_good.packages;
            gap.first_bad.packages = narrower.first_bad.packages;
        }
        culprits = changed_packages(&gap).iter().map(|one| format!("{} {}", one.name, one.version)).collect();
    }
    Ok(Found {
        culprits,
        changes: package_list::differences(&gap.last_good.packages, &gap.first_bad.packages),
        last_good: gap.last_good.step,
        first_bad: gap.first_bad.step,
        trials: laboratory.trials,
    })
}

/// Of a project with variants, just this machine's.
fn as_it_stands(session: &Session, environment: &Environment) -> Result<(Draft, Option<Lock>)> {
    let (mut text, locks) = match &environment.project {
        Some(folder) => (project::read_manifest_text(folder, session.catalog())?, project::read_lock(folder)?),
        None => {
            let current = Generation::require_current(environment)?;
            (current.manifest_text()?, Some(current.locks()?))
        }
    };
    let lock = locks.and_then(|mut locks| locks.variants.shift_remove(environment.variant_name()));
    if let Some(variant) = &environment.variant {
        let project = manifest_file::parse_generated(&text, environment.base(), session.catalog())?;
        let lock = lock.as_ref().ok_or_else(|| EnvironmentError::NotSynced(environment.name.clone()))?;
        text = Manifest { platforms: Vec::new(), ..view::manifest_of(&project, variant, lock) }.render();
    }
    let mut draft = Draft::of_text(session, text, environment.base())?;
    // An editable build would overwrite the compiled files that the project's own environment uses.
    let compiled: Vec<_> =
        draft.requirements().filter(|asked| after_build::has_extensions(&draft, asked)).cloned().collect();
    for line in &mut draft.manifest.pip {
        if let PipLine::Requirement(asked) = line {
            asked.is_editable &= !compiled.contains(asked);
        }
    }
    Ok((draft, lock))
}

/// Says what is to be downloaded, then makes sure that the good end is good and the bad one bad.
fn try_ends(laboratory: &mut Laboratory, steps: &[Step], confirm: Confirm) -> Result<[Trial; 2]> {
    let first = &steps[0];
    let last = &steps[steps.len() - 1];
    let good = laboratory.prepare(first).map_err(|error| error.at(first))?;
    let bad = laboratory.prepare(last).map_err(|error| error.at(last))?;
    let bytes = laboratory.download_bytes(&good)? + laboratory.download_bytes(&bad)?;
    let more = text::count((steps.len() - 1).next_power_of_two().ilog2() as usize, "more trial");
    let each = match first {
        Step::Day(_) => "each with just the packages that differ".into(),
        _ => {
            let size = |packages: &[PackageSummary]| packages.iter().filter_map(|package| package.size).sum::<u64>();
            format!("each of up to about {}", text::bytes(size(&good.packages).max(size(&bad.packages)).max(bytes / 2)))
        }
    };
    let plan = format!("The two ends take {} to download. About {more} will follow, {each}.", text::bytes(bytes));
    laboratory.held.session.reporter().inform(&plan);
    if !confirm("Go ahead?") {
        return Err(Error::Interrupted);
    }
    let mut require = |step: &Step, prepared, wanted: Verdict, problem: &str| -> Result<Trial> {
        let trial = laboratory.judge(step, Ok(prepared))?;
        if trial.verdict == wanted {
            return Ok(trial);
        }
        let problem = if trial.verdict == Verdict::Skip { "cannot be tried" } else { problem };
        let hint = "choose ends between which the command goes from status 0 to another";
        Err(Error::BisectFailed { problem: format!("{step} {problem}"), hint })
    };
    Ok([require(first, good, Verdict::Good, "is not good")?, require(last, bad, Verdict::Bad, "is not bad")?])
}

/// Where the command starts to fail.
struct Gap {
    last_good_step: Step,
    last_good: Trial,
    first_bad: Trial,
    /// Those after the last good one, up to the first bad one.
    steps: Vec<Step>,
}

fn narrow(laboratory: &mut Laboratory, steps: &[Step], [good, bad]: [Trial; 2]) -> Result<Gap> {
    let last = steps.len() - 1;
    let mut trials = HashMap::from([(0, good), (last, bad)]);
    let (good, bad) = halving::narrow(last, |number| {
        let prepared = laboratory.prepare(&steps[number]);
        let trial = laboratory.judge(&steps[number], prepared)?;
        Ok(trials.entry(number).or_insert(trial).verdict)
    })?;
    Ok(Gap {
        last_good_step: steps[good].clone(),
        last_good: trials[&good].clone(),
        first_bad: trials[&bad].clone(),
        steps: steps[good + 1..=bad].into(),
    })
}

/// Those that have another version on the bad side. If there are none, those that are new or built anew.
fn changed_packages(gap: &Gap) -> Vec<PackageSummary> {
    let before = &gap.last_good.packages;
    let different: Vec<_> =
        gap.first_bad.packages.iter().filter(|package| !before.contains(package)).cloned().collect();
    let has_moved = |new: &PackageSummary| before.iter().any(|old| old.name == new.name && old.version != new.version);
    if different.iter().any(has_moved) { different.into_iter().filter(has_moved).collect() } else { different }
}
