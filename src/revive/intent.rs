//! The framework and the CUDA that a file's author meant, and the templates that honour them.

use rattler_conda_types::Subdir;
use serde::Serialize;

use super::readers::Declared;
use crate::{
    catalog::{self, Route, Template},
    error::{Error, Result},
    findings::fit::{self, Machine},
    regex,
    resolve::{conda::is_cpu_build, own},
    spec::{conda, pip},
    support::version::dotted,
};

/// Each framework's names in conda and on PyPI, in the order in which one is taken for the main one.
const FRAMEWORKS: [(&str, &[&str]); 3] = [
    ("torch", &["torch", "pytorch", "pytorch-gpu", "pytorch-cpu"]),
    ("jax", &["jax"]),
    ("tensorflow", &["tensorflow-gpu", "tensorflow", "tensorflow-cpu"]),
];

#[derive(Debug, Clone, Default, Serialize)]
pub struct Intent {
    pub framework: Option<String>,
    /// As written, such as `1.12.*` or `>=2.5.0`.
    pub version: Option<String>,
    pub cuda: Option<String>,
    pub python: Option<String>,
    /// What in the file tells the CUDA.
    pub cuda_from: Option<String>,
    #[serde(skip)]
    pub from_pip: bool,
    #[serde(skip)]
    pub wants_cpu: bool,
}

pub fn names_of(framework: &str) -> &'static [&'static str] {
    FRAMEWORKS.iter().find(|(name, _)| *name == framework).map_or(&[], |(_, names)| names)
}

fn conda_version(asked: &conda::Requirement) -> Option<String> {
    let written = asked.spec.version.as_ref()?.to_string();
    (written != "*").then(|| written.trim_start_matches("==").into())
}

fn pip_version(asked: &pip::Requirement) -> Option<String> {
    let in_url =
        || regex!(r"/[a-z_]+-([0-9][0-9.]*[0-9])[^/]*\.whl").captures(&asked.text).map(|found| found[1].to_string());
    let written = asked
        .pin()
        .map(|pin| pin.clone().without_local().to_string())
        .or_else(|| Some(asked.versions.as_ref()?.to_string().replace(' ', "").trim_start_matches("==").into()));
    written.filter(|written| !written.is_empty()).or_else(in_url)
}

/// `11.3` from `py3.9_cuda11.3_cudnn8`, `cuda113py39`, `cuda10.1.243` or `py39_cu113`; `12` from `cuda12`.
fn cuda_in_name(text: &str) -> Option<String> {
    let found = regex!(r"cuda-?(?:([0-9]{1,2}\.[0-9])|(1[0-9]|[89])([0-9])?)(?:$|[^0-9])").captures(text);
    let named =
        found.map(|found| crate::support::text::join(found.iter().skip(1).flatten().map(|part| part.as_str()), "."));
    named.or_else(|| own::cuda_in_tag(&text.replace("%2B", "+")))
}

impl Intent {
    pub(super) fn of(declared: &Declared) -> Self {
        let in_conda: Vec<_> =
            declared.spec.conda.iter().filter_map(|text| Some((conda::parse(text).ok()?, text))).collect();
        let in_pip = &declared.pip.requirements;
        let conda_named =
            |names: &[&str]| names.iter().find_map(|name| in_conda.iter().rfind(|(asked, _)| asked.name == *name));
        let pip_named = |names: &[&str]| {
            names
                .iter()
                .find_map(|name| in_pip.iter().rfind(|asked| super::repair::pip_name(asked).as_deref() == Some(name)))
        };
        let is_named = |names: &[&str]| conda_named(names).is_some() || pip_named(names).is_some();
        let python = conda_named(&["python"])
            .and_then(|(asked, _)| conda_version(asked))
            .or(declared.python_range.clone().filter(|range| !range.trim().is_empty()));
        let framework = FRAMEWORKS
            .iter()
            .find(|(name, names)| is_named(names) || (*name == "torch" && is_named(&own::TORCH_FAMILY)));
        let names = framework.map_or(&[][..], |(_, names)| names);
        let (conda_entry, pip_entry) = (conda_named(names), pip_named(names));
        // pip runs last, so its pin is the one that the author ended up with.
        let conda_written = conda_entry.and_then(|(asked, _)| conda_version(asked));
        let pip_wins = pip_entry.is_some_and(|asked| asked.pin().is_some() || conda_written.is_none());
        let version = if pip_wins { pip_entry.and_then(pip_version) } else { conda_written };
        let build =
            conda_entry.and_then(|(asked, _)| asked.spec.build.as_ref()).map(ToString::to_string).unwrap_or_default();

        let said = |cuda: Option<String>, place: &str| cuda.map(|cuda| (cuda, place.to_string()));
        let local = || pip_entry.and_then(|asked| said(cuda_in_name(&asked.text), &asked.text));
        let runtime = || {
            own::RUNTIMES.iter().find_map(|name| {
                conda_named(&[name]).and_then(|(asked, text)| said(asked.pin().map(|pin| major_minor(&pin)), text))
            })
        };
        let pages = || declared.pip.index.iter().chain(&declared.pip.extra_indexes).chain(&declared.pip.find_links);
        let index = || {
            pages().filter(|url| own::is_torch_index(url)).find_map(|url| said(own::cuda_in_tag(url), "its index URL"))
        };
        let elsewhere = || {
            in_pip
                .iter()
                .map(|asked| &asked.text)
                .chain(in_conda.iter().map(|(_, text)| *text))
                .chain(pages())
                .find_map(|text| said(cuda_in_name(text), text))
        };
        let cuda = said(declared.spec.cuda.clone(), "`cuda:`")
            .or_else(local)
            .or_else(|| index().filter(|_| pip_wins))
            .or_else(|| said(cuda_in_name(&build), conda_entry?.1))
            .or_else(runtime)
            .or_else(index)
            .or_else(elsewhere);

        let says_cpu = conda_named(&["cpuonly"]).is_some()
            || conda_entry.is_some_and(|(asked, _)| is_cpu_build(&asked.name, &build))
            || pip_entry.is_some_and(|asked| asked.text.contains("+cpu") || asked.text.starts_with("tensorflow-cpu"));
        let (cuda, cuda_from) = cuda.unzip();
        // An export shows what the author got, which need not be what they wanted.
        let wants_cpu = says_cpu && cuda.is_none() && !declared.is_export;
        Self {
            framework: framework.map(|(name, _)| name.to_string()),
            version,
            cuda,
            python,
            cuda_from,
            from_pip: pip_wins && conda_entry.is_none(),
            wants_cpu,
        }
    }

    fn allows_version(&self, version: &str) -> bool {
        match self.version.as_deref() {
            None => true,
            Some(exact) if exact.starts_with(|c: char| c.is_ascii_digit()) && !exact.contains(['*', ',', '|']) => {
                dotted(exact) == dotted(version)
            }
            Some(range) => allows(range, version),
        }
    }

    pub(super) fn refuse_nightly(&self) -> Result<()> {
        let Some((name, version)) = self
            .framework
            .as_ref()
            .zip(self.version.as_ref())
            .filter(|(_, version)| regex!(r"^[0-9.]+?\.?(dev|a0)[0-9]*").is_match(version))
        else {
            return Ok(());
        };
        let release = catalog::Framework { name: name.clone(), version: dotted(version).to_string() };
        let nearest = catalog::nearest_to(&release, self.cuda.as_deref().unwrap_or("99")).into_iter().next();
        let hint = nearest.map_or("ask for a release".into(), |template| {
            format!(
                "the nearest release is {}: run the command again with --template {}",
                template.summary(),
                template.name
            )
        });
        Err(Error::failed(
            "nightly-gone",
            format!("{name} {version} is a nightly build, and those are gone from the servers after a few weeks"),
        )
        .hint(hint)
        .data(serde_json::json!({"alternatives": nearest.map(|template| [&template.name])})))
    }

    /// The templates of an allowed version and CUDA, the likeliest first.
    pub(super) fn templates(&self, declared: &Declared, platform: Subdir, machine: &Machine) -> Vec<&'static Template> {
        let is_allowed = |template: &&Template| {
            let Some(framework) =
                template.framework.as_ref().filter(|framework| Some(&framework.name) == self.framework.as_ref())
            else {
                return false;
            };
            // Only torch is built once for each CUDA; the others take any of their major version.
            let has_cuda = self.cuda.as_ref().is_none_or(|cuda| {
                if framework.name == "torch" {
                    dotted(&template.cuda).starts_with(&dotted(cuda))
                } else {
                    dotted(&template.cuda).major() == dotted(cuda).major()
                }
            });
            self.allows_version(&framework.version) && has_cuda && template.recipes(platform).next().is_some()
        };
        let mut templates: Vec<_> = catalog::built_in().iter().filter(is_allowed).collect();
        let conda_pins = declared
            .spec
            .conda
            .iter()
            .filter_map(|text| conda::parse(text).ok())
            .filter_map(|asked| Some((asked.pin()?, asked.name)));
        let pins: Vec<_> = conda_pins
            .chain(
                declared
                    .pip
                    .requirements
                    .iter()
                    .filter_map(|asked| Some((asked.pin()?.to_string(), asked.name.clone()?))),
            )
            .collect();
        templates.sort_by_cached_key(|template| {
            let wheels = template.recipe(platform, Route::Wheels).map_or(&[][..], |recipe| &recipe.wheels);
            let companions_agree = wheels.iter().filter(|wheel| wheel.companion).all(|wheel| {
                pins.iter()
                    .filter(|(_, name)| *name == wheel.name)
                    .all(|(pin, _)| dotted(&wheel.version).starts_with(&dotted(pin)))
            });
            let has_python = self
                .python
                .as_ref()
                .is_none_or(|asked| template.pythons.iter().any(|python| allows_python(asked, python)));
            // Too late for `as-of`: then the earliest is the nearest.
            let late = template.released.filter(|day| declared.spec.as_of.is_some_and(|limit| *day > limit));
            let is_usual = if self.from_pip {
                wheels.first().is_some_and(|wheel| wheel.index.is_none())
            } else {
                catalog::is_default_cuda(template)
            };
            let version = template.framework.as_ref().map(|framework| dotted(&framework.version));
            let is_lts =
                template.routes.iter().any(|recipe| recipe.channels.iter().any(|channel| channel.ends_with("lts")));
            (
                !companions_agree,
                !has_python,
                is_lts,
                late,
                !fit::fits(template, platform, machine),
                std::cmp::Reverse(version),
                !is_usual,
                std::cmp::Reverse(dotted(&template.cuda)),
            )
        });
        templates
    }
}

/// `11.3` from `11.3.1`, and `10` from `10.`.
fn major_minor(version: &str) -> String {
    version.split('.').take(2).filter(|part| !part.is_empty()).collect::<Vec<_>>().join(".")
}

/// conda's ranges and pip's are alike enough for plain release numbers.
fn allows(range: &str, version: &str) -> bool {
    let range = rattler_conda_types::VersionSpec::from_str(range, rattler_conda_types::ParseStrictness::Lenient);
    range.ok().zip(version.parse().ok()).is_some_and(|(range, version)| range.matches(&version))
}

/// Whether what the file says of Python allows some release of a minor version.
pub fn allows_python(asked: &str, minor: &str) -> bool {
    let is_plain =
        asked.starts_with(|c: char| c.is_ascii_digit()) && asked.matches('.').count() > 0 && !asked.starts_with("3.*");
    if is_plain {
        dotted(asked).series() == dotted(minor)
    } else {
        [0, 99].iter().any(|patch| allows(asked, &format!("{minor}.{patch}")))
    }
}
