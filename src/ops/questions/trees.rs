//! `tree` and `why`.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde::Serialize;

use crate::{
    model::{
        dependency_graph::{Graph, Place},
        error::Result,
    },
    ops::questions::solution::{self, Root, Solution},
    util::text,
};

/// Deeper than any real chain of dependencies. A lock may hold anything.
const DEPTH_LIMIT: usize = 100;

#[derive(Debug, Serialize)]
pub struct Branch {
    pub name: String,
    pub version: String,
    /// A channel's name, or `pypi`.
    pub source: String,
    /// What links it to the branch that it hangs from.
    pub requirement: Option<String>,
    /// Such as `cuenv.yaml: numpy<2`.
    pub asked_by: Vec<String>,
    /// Its children are shown elsewhere.
    pub repeated: bool,
    pub children: Vec<Branch>,
}

struct Walk<'a> {
    graph: &'a Graph<'a>,
    roots: Vec<Root>,
    /// From a package to those that need it, and not to those that it needs.
    is_upward: bool,
    seen: HashSet<Place>,
}

/// What `package` needs; with none, what all that was asked for needs.
pub fn tree(solution: &Solution, package: Option<&str>) -> Result<Vec<Branch>> {
    let graph = Graph::of(&solution.locked);
    let mut walk = Walk { graph: &graph, roots: solution.roots(&graph), is_upward: false, seen: HashSet::new() };
    if let Some(name) = package {
        return Ok(solution::places_of(&graph, name)?.into_iter().map(|place| walk.branch(place, None, 0)).collect());
    }
    let asked = text::unique(walk.roots.iter().map(|root| root.need.target));
    let mut branches: Vec<_> = asked.into_iter().map(|place| walk.branch(place, None, 0)).collect();
    // Then what cuenv added by itself, starting with what nothing needs.
    let mut others: Vec<_> = (0..graph.packages.len()).collect();
    others.sort_by_cached_key(|place| !graph.dependents(*place).is_empty());
    for place in others {
        if !walk.seen.contains(&place) {
            branches.push(walk.branch(place, None, 0));
        }
    }
    Ok(branches)
}

/// What needs `package`, up to what was asked for.
pub fn why(solution: &Solution, package: &str) -> Result<Vec<Branch>> {
    let graph = Graph::of(&solution.locked);
    let mut walk = Walk { graph: &graph, roots: solution.roots(&graph), is_upward: true, seen: HashSet::new() };
    Ok(solution::places_of(&graph, package)?.into_iter().map(|place| walk.branch(place, None, 0)).collect())
}

impl Walk<'_> {
    fn branch(&mut self, place: Place, requirement: Option<String>, depth: usize) -> Branch {
        let graph = self.graph;
        let links: Vec<_> = if self.is_upward {
            graph.dependents(place)
        } else {
            graph.needs[place].iter().map(|need| (need.target, need)).collect()
        };
        let mut by_package = IndexMap::<_, Vec<_>>::new();
        for (other, need) in links {
            by_package.entry(other).or_default().push(need.text.as_str());
        }
        let is_new = self.seen.insert(place) && depth < DEPTH_LIMIT;
        let repeated = !is_new && !by_package.is_empty();
        let shown = by_package.into_iter().filter(|_| is_new);
        let children = shown.map(|(other, texts)| self.branch(other, Some(texts.join("; ")), depth + 1)).collect();
        let package = &graph.packages[place];
        let asking = self.roots.iter().filter(|root| root.need.target == place);
        Branch {
            name: package.name.clone(),
            version: package.version.clone(),
            source: package.source.clone(),
            requirement,
            asked_by: asking.map(|root| format!("{}: {}", root.origin, root.need.text)).collect(),
            repeated,
            children,
        }
    }
}
