//! Writes a fix as commands to paste, for the environment and the shell at hand. A line that starts with `#` is advice.

use std::ffi::OsStr;

use crate::{
    diagnose::facts::{all::Facts, subject::Managed},
    model::{
        finding::Finding,
        fix::{Action, Fix, Installer, Owner, VariableChange},
        gpu::Arch,
    },
    regex,
    util::{text, yaml},
};

pub struct FixWriter<'a> {
    /// `None` where no environment exists yet, as in `plan`.
    facts: Option<&'a Facts>,
    is_in_project: bool,
    is_powershell: bool,
}

impl<'a> FixWriter<'a> {
    pub fn of(facts: &'a Facts) -> Self {
        let is_in_project = facts.subject.managed.as_ref().is_some_and(|managed| managed.is_project);
        Self { facts: Some(facts), is_in_project, is_powershell: facts.host.is_windows() }
    }

    pub fn without_environment(is_in_project: bool) -> Self {
        Self { facts: None, is_in_project, is_powershell: cfg!(windows) }
    }

    pub fn lines(&self, fixes: &[Fix]) -> String {
        text::join(fixes.iter().map(|fix| self.line(fix)), "\n")
    }

    fn line(&self, fix: &Fix) -> String {
        match (&fix.action, &fix.why) {
            (Action::RunAsRoot(_), _) if self.is_powershell => {
                "# restart Windows; if that does not help, install NVIDIA's current driver".into()
            }
            (action, Some(why)) => format!("{}  # {why}", self.command(action)),
            (action, None) => self.command(action),
        }
    }

    /// What became of the test of a finding's suspect.
    pub fn proof(&self, finding: &Finding) -> Option<String> {
        let change = finding.suspect.as_ref()?;
        let verdict = if finding.is_confirmed? {
            "the problem is gone"
        } else {
            "the problem is still there, so there is more to it"
        };
        // PATH is the usual suspect on Windows, and too long to repeat.
        let how = if self.is_powershell {
            format!("with that change to {}", change.name)
        } else {
            format!("after `{}`", self.set_variable(change))
        };
        Some(format!("probed again {how}: {verdict}"))
    }

    fn command(&self, action: &Action) -> String {
        let is_managed = self.managed().is_some();
        match action {
            Action::Install { installer, name, versions } => {
                self.install(*installer, &self.word(format!("{name}{versions}")))
            }
            Action::InstallFrom { requirements, .. } if is_managed => {
                self.install(Installer::Conda, &self.words(requirements))
            }
            Action::InstallFrom { channels, requirements, cuda } => {
                let install =
                    self.conda("install", &format!("-c {} {}", channels.join(" -c "), self.words(requirements)));
                self.under("CONDA_OVERRIDE_CUDA", cuda.map(String::from), install)
            }
            Action::Reinstall { package, with_dependencies } => self.reinstall(package, *with_dependencies),
            Action::Uninstall { name, .. } if is_managed => format!("{} {}", self.cuenv("drop"), self.word(name)),
            Action::Uninstall { installer: Installer::Conda, name } => {
                self.conda("remove", &format!("--force {}", self.word(name)))
            }
            Action::Uninstall { installer: Installer::Pip, name } => self.pip("uninstall", &self.word(name)),
            Action::BuildFromSource { package, arch } => self.build_from_source(package, *arch),
            Action::SetVariable(change) => self.set_variable(change),
            Action::UseTemplate(template) if self.is_in_project => format!("cuenv update --template {template}"),
            Action::MoveToTemplate(template) if is_managed => format!("{} --template {template}", self.cuenv("update")),
            Action::UseTemplate(template) | Action::MoveToTemplate(template) => format!("cuenv create {template}"),
            Action::InitWithTemplate(template) => format!("cuenv init --from FILE --template {template}"),
            Action::UseRoute { template, route } => match self.name() {
                Some(name) => format!(
                    "cuenv create {} --template {} --route {route}",
                    self.word(format!("{name}-{route}")),
                    self.word(template.as_str())
                ),
                None => format!("cuenv update --route {route}"),
            },
            Action::OtherRelease(name) => format!("# take the release of {name} that the code was written for"),
            Action::AddPath(folder) => {
                format!("# add to cuenv.yaml: paths: {{PYTHONPATH: [{}]}}", yaml::scalar(folder))
            }
            Action::AddToolchain => format!("{} --toolchain", self.cuenv("add")),
            Action::Repair => self.cuenv("repair"),
            Action::Sync => self.cuenv("sync"),
            Action::Update(packages) => format!("{} {}", self.cuenv("update"), packages.join(" ")),
            Action::CheckOnGpu => format!("{} --require-gpu", self.cuenv(if is_managed { "check" } else { "doctor" })),
            Action::Run(command) | Action::RunAsRoot(command) => command.clone(),
            Action::Advice(advice) => format!("# {advice}"),
        }
    }

    fn install(&self, installer: Installer, wanted: &str) -> String {
        let flag = if installer == Installer::Pip { "--pip " } else { "" };
        match installer {
            _ if self.managed().is_some() || self.is_in_project => format!("{} {flag}{wanted}", self.cuenv("add")),
            _ if self.facts.is_none() => format!("# give `cuenv create` this too: {flag}{wanted}"),
            Installer::Conda => self.conda("install", wanted),
            Installer::Pip => self.pip("install", wanted),
        }
    }

    fn reinstall(&self, package: &Owner, with_dependencies: bool) -> String {
        let Owner { name, version, .. } = package;
        if package.is_conda() {
            return self.conda("install", &format!("--force-reinstall {}", self.word(format!("{name}={version}"))));
        }
        let alone = if with_dependencies { "" } else { "--no-deps " };
        self.pip("install", &format!("--force-reinstall {alone}{}", self.word(format!("{name}=={version}"))))
    }

    fn build_from_source(&self, Owner { name, version, .. }: &Owner, arch: Option<Arch>) -> String {
        let wanted = self.word(format!("{name}=={}", version.public()));
        if self.managed().is_some() {
            return format!(
                "{} --toolchain --pip -- {wanted} {}",
                self.cuenv("add"),
                self.word(format!("--no-binary {name}"))
            );
        }
        let options =
            format!("--force-reinstall --no-deps --no-cache-dir --no-build-isolation --no-binary {}", self.word(name));
        let install = self.under("FORCE_CUDA", Some("1".into()), self.pip("install", &format!("{options} {wanted}")));
        self.under("TORCH_CUDA_ARCH_LIST", arch.map(Arch::capability), install)
    }

    fn managed(&self) -> Option<&Managed> {
        self.facts?.subject.managed.as_ref()
    }

    /// The environment's name, where commands have to give it.
    fn name(&self) -> Option<&str> {
        self.managed().filter(|managed| !managed.is_project).map(|managed| managed.name.as_str())
    }

    fn cuenv(&self, command: &str) -> String {
        match self.name() {
            Some(name) => format!("cuenv {command} -n {}", self.word(name)),
            None => format!("cuenv {command}"),
        }
    }

    fn pip(&self, command: &str, arguments: &str) -> String {
        let python =
            self.word(self.facts.and_then(|facts| facts.subject.python.as_deref()).unwrap_or("python".as_ref()));
        if !self.facts.is_some_and(|facts| facts.layout.facts.modules.contains_key("pip")) {
            return format!("uv pip {command} --python {python} {arguments}");
        }
        // To PowerShell, a quoted word alone is only a string.
        let call = if self.is_powershell && python.starts_with('\'') { "& " } else { "" };
        let unasked = if command == "uninstall" { "-y " } else { "" };
        format!("{call}{python} -m pip {command} {unasked}{arguments}")
    }

    fn conda(&self, command: &str, arguments: &str) -> String {
        let Some(facts) = self.facts else { return format!("conda {command} {arguments}") };
        let program = if facts.variable("CONDA_EXE").is_none() && facts.variable("MAMBA_EXE").is_some() {
            "micromamba"
        } else {
            "conda"
        };
        format!("{program} {command} -p {} {arguments}", self.word(&facts.subject.prefix))
    }

    fn set_variable(&self, VariableChange { name, value }: &VariableChange) -> String {
        match (value, self.is_powershell) {
            (Some(value), false) => format!("export {name}={}", self.word(value)),
            (None, false) => format!("unset {name}"),
            (Some(value), true) => format!("$env:{name} = {}", powershell_string(value)),
            (None, true) => format!("Remove-Item Env:{name}"),
        }
    }

    /// The command with this variable set, if there is a value for it.
    fn under(&self, name: &str, value: Option<String>, command: String) -> String {
        match value {
            None => command,
            Some(value) if self.is_powershell => {
                format!("{}; {command}", self.set_variable(&VariableChange::set(name, value)))
            }
            Some(value) => format!("{name}={value} {command}"),
        }
    }

    fn word(&self, word: impl AsRef<OsStr>) -> String {
        let posix = text::shell_word(&word);
        if self.is_powershell && posix.starts_with('\'') {
            powershell_string(&word.as_ref().to_string_lossy())
        } else {
            posix
        }
    }

    fn words(&self, words: &[String]) -> String {
        text::join(words.iter().map(|word| self.word(word)), " ")
    }
}

/// PowerShell also ends a string at the typographic single quotes.
fn powershell_string(text: &str) -> String {
    format!("'{}'", regex!("['‘’‚‛]").replace_all(text, "$0$0"))
}

#[cfg(test)]
mod tests {
    use std::path::PathBuf;

    use super::*;
    use crate::model::cuda::CudaVersion;

    fn written(action: Action, change: impl FnOnce(&mut Facts)) -> String {
        let mut facts = Facts::default();
        facts.subject.prefix = "/my env".into();
        facts.subject.python = Some("/my env/python".into());
        change(&mut facts);
        FixWriter::of(&facts).lines(&[action.into()])
    }

    fn bound_numpy(installer: Installer) -> Action {
        Action::Install { installer, name: "numpy".into(), versions: "<2".into() }
    }

    fn with_pip(facts: &mut Facts) {
        facts.layout.facts.modules.insert("pip".into(), PathBuf::new());
    }

    #[test]
    fn one_fix_is_written_for_whichever_tool_manages_the_environment() {
        let managed = |is_project| {
            move |facts: &mut Facts| {
                facts.subject.managed = Some(Managed { name: "lab".into(), is_project, ..Managed::default() })
            }
        };
        assert_eq!(written(bound_numpy(Installer::Pip), managed(false)), "cuenv add -n lab --pip 'numpy<2'");
        assert_eq!(written(bound_numpy(Installer::Conda), managed(true)), "cuenv add 'numpy<2'");
        assert_eq!(written(bound_numpy(Installer::Conda), |_| {}), "conda install -p '/my env' 'numpy<2'");
        assert_eq!(written(bound_numpy(Installer::Pip), with_pip), "'/my env/python' -m pip install 'numpy<2'");
        assert_eq!(written(bound_numpy(Installer::Pip), |_| {}), "uv pip install --python '/my env/python' 'numpy<2'");
    }

    #[test]
    fn on_windows_it_is_written_for_powershell() {
        let on_windows = |action| {
            written(action, |facts| {
                facts.host.windows = Some(Default::default());
                with_pip(facts);
            })
        };
        let with_cuda = Action::InstallFrom {
            channels: vec!["c"],
            requirements: vec!["a".into()],
            cuda: Some(CudaVersion::new(11, 3)),
        };
        assert_eq!(
            on_windows(Action::set_variable("PATH", r"C:\O'Neil’s;C:\$x")),
            r"$env:PATH = 'C:\O''Neil’’s;C:\$x'"
        );
        assert_eq!(on_windows(Action::SetVariable(VariableChange::unset("A"))), "Remove-Item Env:A");
        assert_eq!(on_windows(bound_numpy(Installer::Pip)), "& '/my env/python' -m pip install 'numpy<2'");
        assert_eq!(on_windows(with_cuda), "$env:CONDA_OVERRIDE_CUDA = '11.3'; conda install -p '/my env' -c c a");
        assert!(on_windows(Action::run_as_root("sudo reboot")).starts_with("# restart Windows"));
    }
}
