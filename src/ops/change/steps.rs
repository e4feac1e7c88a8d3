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
    carry_out(held, planning::plan(held, request)?)
}

pub fn carry_out(held: &Held, plan: Plan) -> Result<Outcome> {
    let candidate = Candidate::stage(held, plan)?;
    let checked = candidate.check()?;
    candidate.commit(checked)
}
