//! The steps between a good end and a bad one, and the manifest for each.

use std::{cmp, fmt};

use jiff::{ToSpan, civil::Date};

use crate::{
    discover::repository::builds,
    model::{
        conda_requirement::CondaRequirement,
        error::Result,
        errors::usage::UsageError,
        package_list::{self, PackageSummary},
        template::Template,
        version::Version,
    },
    ops::{
        gpu_fit,
        mend::{draft::Draft, moving},
        session::Session,
    },
    regex,
    util::text,
};

/// Twenty years, which take thirteen trials.
const MOST_DAYS: i32 = 20 * 366;

#[derive(Clone)]
pub enum Step {
    /// The builds of one release, the likeliest first.
    Release(Vec<Template>),
    Day(Date),
    /// That day's packages, but for these.
    DayWith(Date, Vec<PackageSummary>),
}

/// With both ends. The good one may be the later, to find the release that mended something.
pub fn between(session: &Session, draft: &Draft, good: &str, bad: &str) -> Result<Vec<Step>> {
    let hint = "give two templates, such as torch113 and torch25, or two days, such as 2022-01-31";
    let refuse = |problem: String| Err(UsageError::invalid_argument(problem, hint).into());
    let is_day = |typed: &str| regex!(r"^[0-9]{4}-").is_match(typed);
    let steps = match (is_day(good), is_day(bad)) {
        (true, true) => match (good.parse::<Date>(), bad.parse::<Date>()) {
            (Ok(good), Ok(bad)) if (bad - good).get_days().abs() <= MOST_DAYS => days(good, bad),
            (Ok(_), Ok(_)) => return refuse("the two days are more than 20 years apart".into()),
            _ => return refuse(format!("`{good}` and `{bad}` are not both days")),
        },
        (false, false) => {
            let ends = [gpu_fit::find_template(session, good)?, gpu_fit::find_template(session, bad)?];
            match (&ends[0].framework, &ends[1].framework) {
                (Some(one), Some(other)) if one.name == other.name => releases(session, draft, ends)?,
                _ => return refuse(format!("`{good}` and `{bad}` are not templates of one framework")),
            }
        }
        _ => return refuse(format!("one of `{good}` and `{bad}` is a day, and the other is not")),
    };
    if steps.len() < 2 { refuse("the good end and the bad end are the same".into()) } else { Ok(steps) }
}

fn days(good: Date, bad: Date) -> Vec<Step> {
    let count = (bad - good).get_days();
    good.series(count.signum().days()).take(count.unsigned_abs() as usize + 1).map(Step::Day).collect()
}

fn releases(session: &Session, draft: &Draft, [good, bad]: [Template; 2]) -> Result<Vec<Step>> {
    let (Some(from), Some(to)) = (good.framework.clone(), bad.framework.clone()) else { return Ok(Vec::new()) };
    if good.name == bad.name {
        return Ok(Vec::new());
    }
    let machine = gpu_fit::machine_for(session, &draft.manifest)?;
    let fit = session.fit(&machine)?;
    let oldest = cmp::min(&from.version, &to.version);
    let newest = cmp::max(&from.version, &to.version);
    let all =
        fit.catalog.of_framework(&from.name).into_iter().filter(|(_, version)| oldest < *version && *version < newest);
    let mut inner: Vec<_> = all.filter_map(|(template, _)| template.framework.clone()).collect();
    inner.sort_by(|one, other| one.version.cmp(&other.version));
    inner.dedup();
    if from.version > to.version {
        inner.reverse();
    }
    let builds_of = |release| {
        let mut builds =
            if good.is_for_cpu() { fit.catalog.for_cpu().into() } else { builds::fitting(&fit, &release, good.cuda) };
        builds.retain(|build| build.framework.as_ref() == Some(&release));
        (!builds.is_empty()).then_some(Step::Release(builds))
    };
    let inner: Vec<_> = inner.into_iter().filter_map(builds_of).collect();
    Ok([vec![Step::Release(vec![good])], inner, vec![Step::Release(vec![bad])]].concat())
}

impl Step {
    /// `python` is the environment's, which stays wherever it can.
    pub fn draft(&self, session: &Session, base: &Draft, python: Option<&Version>) -> Result<Draft> {
        let mut draft = base.clone();
        if let Some(python) = python.filter(|_| draft.manifest.python_pin().is_none()) {
            draft.set_python(&python.series(), "")?;
        }
        match self {
            Self::Release(builds) => {
                moving::to_first_available(session, &mut draft, builds, None, "")?;
            }
            Self::Day(day) => draft.manifest.as_of = Some(*day),
            Self::DayWith(day, packages) => {
                draft.manifest.as_of = Some(*day);
                for PackageSummary { name, version, source, .. } in packages {
                    if source == package_list::PYPI {
                        draft.set_pip(draft.exactly(name, version)?, "");
                    } else {
                        draft.set_conda(CondaRequirement::parse(&format!("{name}=={version}"))?, "");
                    }
                }
            }
        }
        Ok(draft)
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Release(builds) if builds.len() == 1 => f.write_str(&builds[0].summary()),
            Self::Release(builds) => {
                f.write_str(&text::join(builds.first().and_then(|build| build.framework.as_ref()), ""))
            }
            Self::Day(day) => write!(f, "{day}"),
            Self::DayWith(day, packages) => {
                write!(
                    f,
                    "{day} with {}",
                    text::some_of(packages.iter().map(|one| format!("{} {}", one.name, one.version)))
                )
            }
        }
    }
}
