//! The four steps of a change, in order.

use crate::{
    model::error::Result,
    ops::change::{
        candidate::Candidate,
        held::Held,
        planning::{self, Plan},
        request::{Outcome, Request},
    },
};

pub fn apply(held: &Held, request: Request) -> Result<Outcome> {
    let plan = planning::plan(held, request).map_err(|error| error.in_project(held.environment.project.is_some()))?;
    carry_out(held, plan)
}

pub fn carry_out(held: &Held, plan: Plan) -> Result<Outcome> {
    let candidate = Candidate::stage(held, plan)?;
    let checked = candidate.check()?;
    candidate.commit(checked)
}
