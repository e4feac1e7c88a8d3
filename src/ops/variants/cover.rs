//! The fewest builds of one release that serve some GPUs on some platforms.

use std::cmp::Reverse;

use rattler_conda_types::Subdir;

use crate::{
    catalog::{fit::Fit, lookup::Catalog},
    model::{
        gpu::{Arch, Gpu, ListedGpu, Machine},
        template::Template,
    },
};

/// The oldest GPU that Arm servers come with.
const OLDEST_ON_ARM: Arch = Arch(80);

/// What the builds are for.
#[derive(Clone, Copy)]
pub struct Team<'a> {
    pub catalog: &'a Catalog,
    pub gpus: &'a [ListedGpu],
    pub platforms: &'a [Subdir],
}

/// One kind of machine. With no GPU, any build for the platform serves it.
#[derive(Clone, Copy)]
struct Need<'a> {
    platform: Subdir,
    gpu: Option<&'a Gpu>,
}

/// Whether a GPU that is listed for all of `platforms` can be in a machine of this one.
pub fn occurs_on(gpu: &Gpu, platform: Subdir, platforms: &[Subdir]) -> bool {
    let has_intel = platforms.iter().any(|other| matches!(other, Subdir::Linux64 | Subdir::Win64));
    let is_too_old_for_arm = platform == Subdir::LinuxAarch64 && has_intel && gpu.arch < OLDEST_ON_ARM;
    !platform.is_osx() && !is_too_old_for_arm
}

impl<'a> Team<'a> {
    fn needs(self) -> Vec<Need<'a>> {
        let mut needs = Vec::new();
        for platform in self.platforms.iter().copied().filter(|platform| !platform.is_osx()) {
            let gpus =
                self.gpus.iter().map(|listed| &listed.gpu).filter(|gpu| occurs_on(gpu, platform, self.platforms));
            let before = needs.len();
            needs.extend(gpus.map(|gpu| Need { platform, gpu: Some(gpu) }));
            if needs.len() == before {
                needs.push(Need { platform, gpu: None });
            }
        }
        needs
    }

    fn judge(self, need: Need, judgement: impl Fn(&Fit) -> bool) -> bool {
        let machine = Machine::with_gpus(need.gpu.into_iter().cloned().collect());
        judgement(&Fit { catalog: self.catalog, machine: &machine, platform: need.platform })
    }

    /// Whether this build alone will do, if only through PTX. Macs aside.
    pub fn is_served_by(self, build: &Template) -> bool {
        self.needs().into_iter().all(|need| self.judge(need, |fit| fit.tolerates(build)))
    }

    /// The GPUs that this build runs on, wherever they occur.
    pub fn gpus_served_by(self, build: &Template) -> Vec<ListedGpu> {
        let is_served = |listed: &&ListedGpu| {
            let mut places =
                self.platforms.iter().filter(|platform| occurs_on(&listed.gpu, **platform, self.platforms)).peekable();
            let runs_on = |platform: &Subdir| {
                self.judge(Need { platform: *platform, gpu: Some(&listed.gpu) }, |fit| fit.tolerates(build))
            };
            places.peek().is_some() && places.all(runs_on)
        };
        self.gpus.iter().filter(is_served).cloned().collect()
    }

    /// The builds of `usual`'s release: itself, then from the newest CUDA down.
    pub fn builds_like(self, usual: &Template) -> Vec<Template> {
        let builds = usual.framework.iter().flat_map(|release| self.catalog.builds_of(release));
        let mut others: Vec<_> = builds.filter(|build| build.cuda != usual.cuda).cloned().collect();
        others.sort_by_key(|build| Reverse(build.cuda));
        [vec![usual.clone()], others].concat()
    }

    /// Each with the platforms that it is needed on. Earlier builds are preferred, and native code to PTX.
    pub fn cover(self, builds: &[Template]) -> Option<Vec<(Template, Vec<Subdir>)>> {
        let needs = self.needs();
        // A set of builds is a number with a bit for each. A release has a handful of them.
        let builds = &builds[..builds.len().min(8)];
        let those = |need: Need, suits: fn(&Fit, &Template) -> bool| -> u32 {
            let suiting = builds.iter().enumerate().filter(|(_, build)| self.judge(need, |fit| suits(fit, build)));
            suiting.map(|(index, _)| 1 << index).sum()
        };
        let servers_of = |need: &Need| match those(*need, |fit, build| fit.accepts(build)) {
            0 => those(*need, |fit, build| fit.tolerates(build)),
            native => native,
        };
        let servers: Vec<_> = needs.iter().map(servers_of).collect();
        let sets = (0..1u32 << builds.len()).filter(|set| servers.iter().all(|servers| servers & set != 0));
        let fewest = sets.min_by_key(|set| (set.count_ones(), *set))?;

        let mut platforms = vec![Vec::new(); builds.len()];
        for (need, servers) in needs.iter().zip(servers) {
            platforms[(servers & fewest).trailing_zeros() as usize].push(need.platform);
        }
        platforms.iter_mut().for_each(Vec::dedup);
        Some(builds.iter().cloned().zip(platforms).filter(|(_, platforms)| !platforms.is_empty()).collect())
    }
}
