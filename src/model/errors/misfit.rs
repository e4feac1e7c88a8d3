//! A build cannot run on the GPUs or the driver that it is meant for. This exits with status 3.

use std::fmt;

use miette::Diagnostic;

use crate::model::{finding::Finding, template_name::TemplateName};

#[derive(Debug, thiserror::Error)]
#[error("{template} does not fit: {}", cause.message)]
pub struct Misfit {
    pub template: TemplateName,
    /// The first error among `findings`. Its fixes are the hint.
    pub cause: Finding,
    pub findings: Vec<Finding>,
    pub alternatives: Vec<TemplateName>,
    /// How to go ahead all the same.
    pub way_around: &'static str,
    /// Its fixes then change that project.
    pub is_in_project: bool,
}

impl Diagnostic for Misfit {
    fn code(&self) -> Option<Box<dyn fmt::Display + '_>> {
        Some(Box::new(&self.cause.code))
    }

    fn help(&self) -> Option<Box<dyn fmt::Display + '_>> {
        Some(Box::new(self.way_around))
    }
}
