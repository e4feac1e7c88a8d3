//! A project's named commands, and the order that they run in.

use indexmap::IndexMap;

use crate::{model::errors::usage::UsageError, util::text};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Task {
    /// Empty for one that only gathers others.
    pub run: String,
    pub after: Vec<String>,
}

pub type Tasks = IndexMap<String, Task>;

/// What `name` comes after, each once, and then `name`.
pub fn in_order<'a>(tasks: &'a Tasks, name: &'a str) -> Result<Vec<&'a str>, UsageError> {
    let mut order = Vec::new();
    visit(tasks, name, &mut Vec::new(), &mut order)?;
    Ok(order)
}

/// `waiting` are the tasks that have led here.
fn visit<'a>(
    tasks: &'a Tasks,
    name: &'a str,
    waiting: &mut Vec<&'a str>,
    order: &mut Vec<&'a str>,
) -> Result<(), UsageError> {
    if order.contains(&name) {
        return Ok(());
    }
    if let Some(start) = waiting.iter().position(|other| *other == name) {
        return Err(UsageError::TaskCycle(text::join(waiting[start..].iter().chain([&name]), " -> ")));
    }
    let unknown = || UsageError::UnknownTask { name: name.into(), hint: suggestion(tasks, name) };
    let task = tasks.get(name).ok_or_else(unknown)?;
    waiting.push(name);
    for earlier in &task.after {
        visit(tasks, earlier, waiting, order)?;
    }
    waiting.pop();
    order.push(name);
    Ok(())
}

pub fn suggestion(tasks: &Tasks, name: &str) -> String {
    text::suggest(name, tasks.keys().map(String::as_str), &format!("The tasks are: {}", text::some_of(tasks.keys())))
}
