//! Which packages share a layer, and in which order the layers go: what changes least comes first.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use crate::{
    model::{
        dependency_graph::{Graph, Place},
        framework,
        lock::Locked,
    },
    regex,
};

/// A package with this many bytes gets a layer of its own, so that it is reused whatever happens to the others.
const LARGE: u64 = 32 << 20;
/// Docker takes 125 layers, the base's among them.
const LARGE_LAYERS: usize = 48;
/// The other small packages are spread over this many layers by their names, so a new one changes just one.
const SHARED_LAYERS: u32 = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Tier {
    Cuda,
    /// With Python, and all that the two need.
    Framework,
    Cuenv,
    Packages,
    Project,
    /// The lock, and what cuenv writes into a prefix.
    Records,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Slot<'a> {
    Alone(&'a str, Place),
    Shared(u32),
}

pub struct Group {
    pub tier: Tier,
    pub packages: Vec<Place>,
}

/// `sizes` are in the order of the graph's packages. `own` names the project's.
pub fn groups(locked: &Locked, sizes: &[u64], own: &[String]) -> Vec<Group> {
    let graph = Graph::of(locked);
    let all = 0..graph.packages.len();
    let is_foundation = |place: &Place| {
        let name = graph.packages[*place].name.as_str();
        name == "python" || framework::ALL.iter().any(|framework| framework::is_part_of(name, framework))
    };
    let foundation = graph.closure(all.clone().filter(is_foundation));
    let mut large: Vec<_> = all.filter(|place| sizes[*place] >= LARGE).collect();
    large.sort_by_key(|place| Reverse(sizes[*place]));
    let large: BTreeSet<_> = large.into_iter().take(LARGE_LAYERS).collect();

    let mut slots = BTreeMap::<_, Vec<_>>::new();
    for (place, package) in graph.packages.iter().enumerate() {
        let tier = if graph.is_from_pypi(place) && own.contains(&package.name) {
            Tier::Project
        } else if is_cuda_library(&package.name) {
            Tier::Cuda
        } else if foundation.contains(&place) {
            Tier::Framework
        } else {
            Tier::Packages
        };
        let slot = match tier {
            _ if large.contains(&place) => Slot::Alone(&package.name, place),
            Tier::Packages => Slot::Shared(crc32fast::hash(package.name.as_bytes()) % SHARED_LAYERS),
            _ => Slot::Shared(0),
        };
        slots.entry((tier, slot)).or_default().push(place);
    }
    slots.into_iter().map(|((tier, _), packages)| Group { tier, packages }).collect()
}

/// NVIDIA's own, under their names in conda and on PyPI.
fn is_cuda_library(name: &str) -> bool {
    regex!(concat!(
        r"^(cuda$|cuda-|cudatoolkit|nvidia-(cu|nccl|nv))",
        r"|^(lib)?(cudnn|cublas|cufft|cufile|curand|cusolver|cusparse|cudss|cutensor|nccl|npp|nvjitlink|nvjpeg|nvshmem|nvfatbin)"
    ))
    .is_match(name)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::pypi_package::{Location, PypiPackage};

    /// Each package is a name, and with a `!` a large one. Gives each layer's packages.
    fn layers(packages: &[&str]) -> Vec<String> {
        let names: Vec<_> = packages.iter().map(|package| package.trim_end_matches('!')).collect();
        let locked = Locked {
            pypi: names.iter().map(|name| PypiPackage::new(name, None, Location::Path(name.to_string()))).collect(),
            requires: Some([("torch".into(), vec!["sympy".into(), "nvidia-cudnn-cu12".into()])].into()),
            ..Locked::default()
        };
        let sizes: Vec<_> = packages.iter().map(|package| if package.ends_with('!') { LARGE } else { 1 }).collect();
        let names_of = |group: &Group| Vec::from_iter(group.packages.iter().map(|place| names[*place])).join(" ");
        groups(&locked, &sizes, &["mine".into()]).iter().map(names_of).collect()
    }

    #[test]
    fn cuda_comes_first_and_the_project_last() {
        assert_eq!(
            layers(&[
                "mine",
                "tqdm",
                "scipy!",
                "sympy",
                "torchvision",
                "torch!",
                "nvidia-nvtx-cu12",
                "nvidia-cudnn-cu12!"
            ]),
            ["nvidia-cudnn-cu12", "nvidia-nvtx-cu12", "torch", "sympy torchvision", "scipy", "tqdm", "mine"]
        );
    }

    #[test]
    fn a_new_package_changes_one_layer_and_the_layers_are_bounded() {
        let names: Vec<_> =
            (0..300).map(|number| format!("p{number}{}", if number < 100 { "!" } else { "" })).collect();
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        let before = layers(&names);
        let after = layers(&[&["new"], &names[..]].concat());
        assert_eq!(after.iter().filter(|layer| !before.contains(layer)).count(), 1);
        assert_eq!(after.len(), LARGE_LAYERS + SHARED_LAYERS as usize);
    }
}
