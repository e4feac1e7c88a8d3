//! The GPU code in a build: as the catalogue lists it, or as it was read from the binaries.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{
    model::gpu::Arch,
    util::binary::fatbin::{Container, Fatbins},
};

/// What judging the fit needs to know of a build, wherever that comes from.
pub trait GpuCode {
    /// The architectures that it has machine code for.
    fn architectures(&self) -> Vec<Arch>;
    fn runs_natively_on(&self, gpu: Arch) -> bool;
    /// Whether it has PTX that the driver could compile for this GPU.
    fn has_ptx_for(&self, gpu: Arch) -> bool;
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ListedCode {
    pub native: Vec<Arch>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ptx: Option<Arch>,
    /// Taken from a neighbouring build, since no list for this one was found.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub assumed: bool,
}

impl GpuCode for ListedCode {
    fn architectures(&self) -> Vec<Arch> {
        self.native.clone()
    }

    fn runs_natively_on(&self, gpu: Arch) -> bool {
        self.native.iter().any(|code| code.code_runs_on(gpu))
    }

    fn has_ptx_for(&self, gpu: Arch) -> bool {
        self.ptx.is_some_and(|ptx| ptx <= gpu)
    }
}

pub struct MeasuredCode<'a> {
    fatbins: &'a Fatbins,
    /// The share of the containers that must suit a GPU.
    least_share: f64,
    /// What the framework says that it was built for; empty if it does not say.
    stated: &'a [Arch],
}

impl<'a> MeasuredCode<'a> {
    /// Statically linked NVIDIA libraries hold over half of a wheel's containers, and target other GPUs than torch.
    pub fn of_framework(fatbins: &'a Fatbins, stated: &'a [Arch]) -> Self {
        Self { fatbins, least_share: 1.0 / 3.0, stated }
    }

    /// Any container counts.
    pub fn of_library(fatbins: &'a Fatbins) -> Self {
        Self { fatbins, least_share: f64::MIN_POSITIVE, stated: &[] }
    }

    pub fn runs_on(&self, gpu: Arch) -> bool {
        self.runs_natively_on(gpu) || self.has_ptx_for(gpu)
    }

    fn enough(&self, test: impl Fn(&Container) -> bool) -> bool {
        self.fatbins.share(test) >= self.least_share
    }
}

impl GpuCode for MeasuredCode<'_> {
    fn architectures(&self) -> Vec<Arch> {
        if !self.stated.is_empty() {
            return self.stated.into();
        }
        let all: BTreeSet<_> = self.fatbins.kinds().flat_map(|kind| kind.native.union(&kind.exact)).copied().collect();
        let is_common = |sm: &u32| self.enough(|kind| kind.native.contains(sm) || kind.exact.contains(sm));
        all.into_iter().filter(is_common).map(Arch).collect()
    }

    fn runs_natively_on(&self, gpu: Arch) -> bool {
        let suits = |kind: &Container| {
            kind.exact.contains(&gpu.number()) || kind.native.iter().any(|sm| Arch(*sm).code_runs_on(gpu))
        };
        self.enough(suits) && self.architectures().iter().any(|code| code.code_runs_on(gpu))
    }

    fn has_ptx_for(&self, gpu: Arch) -> bool {
        self.enough(|kind| kind.ptx.iter().any(|sm| Arch(*sm) <= gpu))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_few_containers_serve_a_library_and_not_a_framework() {
        let kind = |sm| Container { native: [70, sm].into(), ..Container::default() };
        let fatbins = Fatbins::from(vec![(kind(75), 9), (kind(86), 1)]);
        let framework = MeasuredCode::of_framework(&fatbins, &[]);
        assert_eq!(framework.architectures(), [Arch(70), Arch(75)]);
        assert!(framework.runs_on(Arch(72)) && !framework.runs_on(Arch(89)));
        assert!(MeasuredCode::of_library(&fatbins).runs_on(Arch(89)));
        assert!(!MeasuredCode::of_framework(&fatbins, &[Arch(60)]).runs_on(Arch(75)));
    }
}
