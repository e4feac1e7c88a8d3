//! Causes that only Windows has, apart from the search for DLLs.

use crate::{
    catalog::lookup::Catalog,
    diagnose::{
        facts::{all::Facts, from_disk::LibraryFile},
        python_output,
    },
    model::{
        code::Code,
        cuda::CudaVersion,
        finding::{CheckId, Finding, Severity},
        fix::Action,
    },
    util::{os, paths, text},
};

const PATH_LIMIT: usize = 259;
/// The main process and three workers of a DataLoader.
const USUAL_PROCESSES: u64 = 4;

pub fn rule(facts: &Facts, _: &Catalog) -> Vec<Finding> {
    let Some(windows) = &facts.host.windows else { return Vec::new() };
    let findings = [
        paging_file(facts, windows),
        duplicate_openmp(facts),
        non_ascii_path(facts),
        long_paths(facts, windows),
        toolkit_variables(facts),
    ];
    findings.into_iter().flatten().collect()
}

/// All that the probes raised or printed while loading.
fn printed(facts: &Facts) -> impl Iterator<Item = &str> {
    let raised = facts.loading_failures().map(|failure| failure.error.as_str());
    raised.chain(facts.import.iter().map(|run| run.stderr.as_str()))
}

fn paging_file(facts: &Facts, windows: &os::Windows) -> Option<Finding> {
    // Before CUDA 11.7 the GPU code is marked writable, so Windows reserves its whole size in every process.
    let reserved = facts.inventory.libraries().filter_map(LibraryFile::gpu_code_bytes).fold(0, u64::saturating_add);
    let is_tight = facts.runtime().is_some_and(|cuda| cuda < CudaVersion::new(11, 7))
        && windows.free_commit_bytes < reserved.saturating_mul(USUAL_PROCESSES);
    let free = text::bytes(windows.free_commit_bytes);
    let finding = match printed(facts).find_map(python_output::paging_file_line) {
        Some(line) => {
            let message = format!("the paging file is too small to load the CUDA DLLs: {free} can still be reserved");
            Finding::error(CheckId::Libraries, Code::WinPagingFile, message).evidence(line)
        }
        None if is_tight => {
            let each = text::bytes(reserved);
            let message = format!(
                "each process reserves about {each} for the CUDA DLLs and {free} is left, \
                so DataLoader workers can fail"
            );
            Finding::warning(CheckId::Libraries, Code::WinPagingFile, message)
        }
        None => return None,
    };
    let enlarge =
        Action::run("SystemPropertiesPerformance").why("enlarge the paging file under Advanced, Virtual memory");
    Some(finding.fix(enlarge).advice("or lower num_workers, or take a build for CUDA 11.7 or later"))
}

fn duplicate_openmp(facts: &Facts) -> Option<Finding> {
    let copies: Vec<_> = facts
        .inventory
        .recorded
        .iter()
        .filter(|file| paths::file_name(&file.path).eq_ignore_ascii_case("libiomp5md.dll"))
        .collect();
    // conda's MKL loads its own copy by path, whatever torch has loaded.
    let is_likely = copies.len() > 1
        && copies.iter().any(|file| !file.owner.is_conda())
        && facts.inventory.conda_package("mkl").is_some();
    let aborted = printed(facts).find_map(python_output::duplicate_openmp_line);
    let severity = match aborted {
        Some(_) => Severity::Error,
        None if is_likely => Severity::Warning,
        None => return None,
    };
    let message = "two copies of Intel's OpenMP runtime are installed, and a process that uses both aborts";
    let finding = Finding::new(severity, CheckId::Import, Code::WinDuplicateOpenmp, message)
        .evidence(aborted.unwrap_or_default())
        .evidence(text::join(copies.iter().map(|file| format!("{} ({})", file.path.display(), file.owner.name)), "\n"))
        .fix(Action::from_conda_forge("libblas=*=*openblas").why("NumPy without MKL"))
        .advice("do not set KMP_DUPLICATE_LIB_OK: it can give wrong results");
    Some(finding)
}

fn non_ascii_path(facts: &Facts) -> Option<Finding> {
    let prefix = &facts.subject.prefix;
    let (path, fix) = if prefix.as_os_str().is_ascii() {
        let temporary = facts.subject.variables.path("TEMP").filter(|folder| !folder.as_os_str().is_ascii())?;
        (temporary, Action::run(r"mkdir C:\Temp; $env:TEMP = $env:TMP = 'C:\Temp'").into())
    } else if facts.is_managed() {
        (prefix.clone(), Action::set_variable("CUENV_HOME", r"C:\cuenv").why("then create the environment again"))
    } else {
        (prefix.clone(), Action::advice(r"create the environment again in a folder such as C:\envs").into())
    };
    let is_old = facts.layout.facts.is_before_3_8() || facts.runtime().is_some_and(|cuda| cuda.major() < 11);
    let severity = if is_old || facts.compiled.is_some() { Severity::Warning } else { Severity::Note };
    let message =
        format!("{} has letters outside ASCII, which old builds, nvcc and batch files can garble", path.display());
    Some(Finding::new(severity, CheckId::Build, Code::WinNonAsciiPath, message).fix(fix))
}

fn long_paths(facts: &Facts, windows: &os::Windows) -> Option<Finding> {
    let longest = facts.inventory.longest_path;
    if longest <= PATH_LIMIT || windows.has_long_paths {
        return None;
    }
    let message =
        format!("an installed path has {longest} characters, and Python cannot open one over {PATH_LIMIT} here");
    let enable = Action::run(r"Set-ItemProperty HKLM:\SYSTEM\CurrentControlSet\Control\FileSystem LongPathsEnabled 1");
    Some(
        Finding::warning(CheckId::Build, Code::WinLongPaths, message)
            .fix(enable.why("as administrator"))
            .advice("or keep the environment in a shorter folder, as CUENV_HOME can"),
    )
}

fn toolkit_variables(facts: &Facts) -> Option<Finding> {
    let all = facts.subject.variables.iter().filter(|(name, _)| name.to_string_lossy().starts_with("CUDA_PATH"));
    let listed: Vec<_> = all.map(|(name, value)| format!("{}={}", name.display(), value.display())).collect();
    if listed.iter().filter(|line| line.starts_with("CUDA_PATH_V")).count() < 2 {
        return None;
    }
    let message = "several CUDA toolkits are installed; \
        the framework brings its own CUDA, so they are harmless unless you compile";
    let advice = "to compile, point CUDA_PATH at the one that matches the framework, or use a cuenv toolchain";
    Some(Finding::note(CheckId::Toolchain, Code::WinCudaPaths, message).evidence(listed.join("\n")).advice(advice))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        diagnose::rules::sample,
        util::{binary::image::Binary, variables::Variables},
    };

    fn on_windows(change: impl FnOnce(&mut Facts)) -> (Code, Severity) {
        let finding = sample::only(rule, |facts| {
            facts.host.windows = Some(os::Windows { free_commit_bytes: 3 << 30, ..Default::default() });
            change(facts);
        });
        (finding.code, finding.severity)
    }

    #[test]
    fn the_paging_file_warns_before_it_fails() {
        let large = Binary { fatbin: Some(0..1 << 30), ..Binary::default() };
        assert_eq!(
            on_windows(|facts| facts.inventory.cuda_libraries[0].binary = Ok(large)),
            (Code::WinPagingFile, Severity::Warning)
        );
        assert_eq!(
            on_windows(|facts| sample::fail_import(facts, "import torch", "OSError: [WinError 1455]")),
            (Code::WinPagingFile, Severity::Error)
        );
    }

    #[test]
    fn two_openmp_runtimes_warn_before_they_abort() {
        let beside_mkl = |facts: &mut Facts| {
            facts.inventory.conda.push(sample::conda("mkl", "2023.1"));
            facts.inventory.recorded = vec![
                sample::file_of("torch", "/a/libiomp5md.dll"),
                sample::file_of("intel-openmp", "/b/libiomp5md.dll"),
            ];
        };
        assert_eq!(on_windows(beside_mkl), (Code::WinDuplicateOpenmp, Severity::Warning));
        assert_eq!(
            on_windows(|facts| facts.import.as_mut().unwrap().stderr = "OMP: Error #15: Initializing".into()),
            (Code::WinDuplicateOpenmp, Severity::Error)
        );
    }

    #[test]
    fn paths_and_toolkits_are_remarked_on() {
        assert_eq!(
            on_windows(|facts| facts.subject.variables.set("TEMP", "Zoë")),
            (Code::WinNonAsciiPath, Severity::Note)
        );
        assert_eq!(on_windows(|facts| facts.inventory.longest_path = 260), (Code::WinLongPaths, Severity::Warning));
        let two_toolkits = Variables::from_iter([("CUDA_PATH_V11_3", "a"), ("CUDA_PATH_V12_1", "b")]);
        assert_eq!(on_windows(|facts| facts.subject.variables = two_toolkits), (Code::WinCudaPaths, Severity::Note));
    }
}
