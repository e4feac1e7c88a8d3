//! Chooses between the CUDA and the CPU builds of a conda package that has both.
//!
//! A CPU build of a framework or of one of its extensions is never taken unasked. Another package that the user lists
//! gets its CUDA build if one suits. Libraries beneath those, such as Arrow or hwloc, stay as their channel ranks them.

use std::collections::HashSet;

use rattler_conda_types::{PackageRecord, RepoDataRecord};

use crate::{
    model::{
        conda_requirement::CondaRequirement,
        framework, package_names,
        target::{Accelerator, Target},
    },
    regex,
    resolve::conda_index::Offer,
};

/// Their CUDA builds only let them read GPU memory, and lag far behind.
const NOT_ACCELERATED: [&str; 3] = ["pyarrow", "arrow-cpp", "libarrow"];

pub struct Variants {
    allows_cpu: bool,
    allows_cuda: bool,
    /// The packages that have a CUDA build, and whose CPU build the user does not ask for.
    with_cuda: HashSet<String>,
    /// Those of them that the user lists, where the environment has a CUDA.
    listed: HashSet<String>,
}

pub fn is_for_cpu(package: &PackageRecord) -> bool {
    package.build.as_ref().contains("cpu")
}

fn is_for_cuda(package: &PackageRecord) -> bool {
    !is_for_cpu(package) && regex!(r"(?:cuda|_cu)_?[0-9]|cuda(?:$|py|_h)|gpu").is_match(package.build.as_ref())
}

fn extends_torch(package: &PackageRecord) -> bool {
    package.depends.iter().any(|needed| matches!(package_names::leading_name(needed).as_str(), "pytorch" | "libtorch"))
}

impl Variants {
    pub fn among(available: &[Offer], asked: &[CondaRequirement], target: &Target) -> Self {
        let cuda_builds =
            available.iter().map(|offer| &offer.record.package_record).filter(|package| is_for_cuda(package));
        let mut with_cuda: HashSet<String> = cuda_builds.map(|package| package.name.as_normalized().into()).collect();
        for requirement in
            asked.iter().filter(|requirement| requirement.build().is_some_and(|build| build.contains("cpu")))
        {
            with_cuda.remove(requirement.name());
        }
        let names =
            asked.iter().map(CondaRequirement::name).filter(|_| matches!(target.accelerator, Accelerator::Cuda(_)));
        let listed = names
            .filter(|name| with_cuda.contains(*name) && !NOT_ACCELERATED.contains(name))
            .map(String::from)
            .collect();
        let allows_cuda = target.accelerator != Accelerator::NoCuda;
        Self {
            allows_cpu: !allows_cuda || matches!(target.accelerator, Accelerator::Cpu { .. }),
            allows_cuda,
            with_cuda,
            listed,
        }
    }

    pub fn is_barred(&self, record: &RepoDataRecord) -> bool {
        let package = &record.package_record;
        let name = package.name.as_normalized();
        !self.allows_cpu
            && (framework::is_cpu_build(name, package.build.as_ref())
                || (is_for_cpu(package) && self.with_cuda.contains(name) && extends_torch(package)))
    }

    /// Under a CPU template: CUDA's own packages, through which every CUDA build gets its libraries.
    pub fn is_unwanted_cuda(&self, record: &RepoDataRecord) -> bool {
        !self.allows_cuda && framework::CUDA_RUNTIMES.contains(&record.package_record.name.as_normalized())
    }

    pub fn is_first_choice(&self, record: &RepoDataRecord) -> bool {
        self.listed.contains(record.package_record.name.as_normalized()) && is_for_cuda(&record.package_record)
    }

    pub fn is_second_choice(&self, record: &RepoDataRecord) -> bool {
        self.listed.contains(record.package_record.name.as_normalized()) && is_for_cpu(&record.package_record)
    }
}

/// Whether the user gets a CPU build of this, though they did not ask for one.
pub fn is_unasked_cpu_build(requirement: &CondaRequirement, package: &PackageRecord) -> bool {
    requirement.name() == package.name.as_normalized()
        && is_for_cpu(package)
        && !requirement.as_str().contains("cpu")
        && !NOT_ACCELERATED.contains(&requirement.name())
}
