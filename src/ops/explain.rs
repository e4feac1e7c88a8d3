//! `explain`.

use crate::{
    catalog::{explanations::Explanation, lookup::Catalog},
    model::{error::Result, errors::usage::UsageError},
    util::text,
};

pub fn explain<'a>(catalog: &'a Catalog, code: &str) -> Result<&'a Explanation> {
    if let Some(explanation) = catalog.explanations.find(code) {
        return Ok(explanation);
    }
    let known: Vec<_> = catalog.explanations.all().map(|explanation| explanation.code.to_string()).collect();
    let hint = text::suggest(code, known.iter().map(String::as_str), "`cuenv explain --all` lists them");
    Err(UsageError::UnknownCode { code: code.into(), hint }.into())
}
