//! Reads a template that a user wrote.

use std::path::Path;

use crate::{
    model::{
        conda_requirement::CondaRequirement,
        error::{Error, Result},
        source_line::SourceLine,
        template::{self, Template},
    },
    util::{
        error::InputError,
        stored, text_file,
        yaml::{self, Node},
    },
};

pub fn read(path: &Path) -> Result<Template> {
    let file = path.display().to_string();
    let text = text_file::read(path)?;
    let tree = yaml::parse(&file, &text)?;
    let format = tree.get("format").and_then(|node| node.text()?.parse().ok());
    stored::require_known_format(&file, format, template::FORMAT)?;
    let template: Template = match yaml::from_str(&text) {
        Ok(template) => template,
        Err(error) => {
            refuse_bad_requirements(&file, &tree)?;
            let hint = "`cuenv templates torch14 --yaml` prints a template to start from";
            return Err(InputError::invalid_file(format!("{file}: {error}"), hint).into());
        }
    };
    match template.problem() {
        Some(problem) => Err(InputError::invalid_file(format!("{file}: {problem}"), "correct the template").into()),
        None => Ok(template),
    }
}

/// A requirement's own error has its line, and says how to write one.
fn refuse_bad_requirements(file: &str, template: &Node) -> Result<()> {
    for recipe in template.get("routes").into_iter().flat_map(Node::items) {
        let bounds = recipe.get("bounds").and_then(|bounds| bounds.get("conda"));
        for item in [recipe.get("conda"), recipe.get("companions"), bounds].into_iter().flatten().flat_map(Node::items)
        {
            CondaRequirement::parse(item.text().unwrap_or_default())
                .map_err(|error| Error::from(error).at(SourceLine::new(file, item.start.line)))?;
        }
    }
    Ok(())
}
