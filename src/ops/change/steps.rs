//! The four steps of a change, in order.

use crate::{
    model::{
        error::{Error, Result},
        package_list,
    },
    ops::{
        change::{
            candidate::Candidate,
            held::Held,
            planning::{self, Plan, Wanted},
            request::{Outcome, Request},
        },
        variants::view::View,
    },
    sources::cache::space::Estimate,
};

pub fn apply(held: &Held, request: Request) -> Result<Outcome> {
    let plan = planning::plan(held, request).map_err(|error| error.in_project(held.environment.project.is_some()))?;
    carry_out(held, plan)
}

pub fn carry_out(held: &Held, plan: Plan) -> Result<Outcome> {
    let by_building = plan.by_building();
    let candidate = Candidate::stage(held, plan)?;
    let checked = candidate.check()?;
    match by_building {
        // The fault may be in the kept generation alone.
        Some(plan) if checked.is_regression => carry_out(held, plan),
        _ => candidate.commit(checked),
    }
}

/// What a change would do to the lock.
pub struct Preview {
    /// How this machine's packages would differ, a line for each.
    pub changes: Vec<String>,
    pub view: View,
    pub estimate: Estimate,
}

/// Resolves as `apply` would, and writes nothing but the cache.
pub fn preview(held: &Held, request: Request) -> Result<Preview> {
    let session = held.session;
    let platform = session.platform()?;
    let in_project = |error: Error| error.in_project(held.environment.project.is_some());
    let (Wanted { view, .. }, _) =
        planning::wanted(held, &request.manifest, request.lock, request.motive).map_err(in_project)?;
    let old_lock = held.lockfile()?.and_then(|mut locks| locks.variants.shift_remove(held.environment.variant_name()));
    let old = old_lock
        .and_then(|lock| lock.less_unwanted_groups(&view.groups).platforms.remove(&platform))
        .unwrap_or_default();
    Ok(Preview {
        changes: package_list::differences(&old.packages(), &view.lock.platform(platform)?.packages()),
        estimate: session.installation(&view.inputs, &view.lock)?.estimate()?,
        view,
    })
}

/// `apply` or `preview`.
pub type Finish<T> = fn(&Held, Request) -> Result<T>;
