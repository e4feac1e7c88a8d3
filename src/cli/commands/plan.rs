//! `cuenv plan`.

use std::path::PathBuf;

use rattler_conda_types::Subdir;
use serde_json::{Value, json};

use crate::{
    catalog::fit::Coverage,
    cli::{
        app,
        app::App,
        render::{change_text, finding_text, fix_text::FixWriter, summaries},
    },
    discover::intent::Intent,
    model::{error::Result, framework::Framework, gpu::Gpu, route::Route, template::Template},
    ops,
    ops::plan::{Prospect, Question},
    util::text,
};

/// Say whether a build fits a GPU and driver, without downloading it
#[derive(clap::Args)]
pub struct Arguments {
    /// A template [default: this project]
    #[arg(value_name = "T")]
    template: Option<String>,
    /// An environment.yml, requirements.txt or the like
    #[arg(long, short, value_name = "F", conflicts_with = "template")]
    file: Option<PathBuf>,
    /// Such as "RTX 3090" or sm_86 [default: the file's `gpus:`, else those present]
    #[arg(long, value_name = "G")]
    gpu: Vec<String>,
    /// Such as 461.33
    #[arg(long, value_name = "V")]
    driver: Option<String>,
    #[arg(long, value_name = "P")]
    platform: Option<Subdir>,
    #[arg(long, value_name = "R")]
    route: Option<Route>,
}

impl Arguments {
    pub fn run(self, app: &App) -> Result<u8> {
        let question = Question {
            template: self.template.as_deref(),
            file: self.file.as_deref(),
            gpus: &self.gpu,
            driver: self.driver.as_deref(),
            platform: self.platform,
            route: self.route,
        };
        let prospect = ops::plan::plan(&app.session, &question)?;
        app.answer(data(&prospect), || describe(&prospect))?;
        Ok(app::status_of_checks(prospect.fits() != Some(false)))
    }
}

fn data(prospect: &Prospect) -> Value {
    let template = prospect.build.as_ref().map(|(template, _)| template);
    let framework = match (template, &prospect.intent) {
        (Some(Template { framework: Some(Framework { name, version }), cuda, .. }), _) => {
            json!({"name": name, "version": version, "cuda": cuda})
        }
        (_, Some(Intent { framework: Some(name), version, cuda, .. })) => {
            json!({"name": name, "version": version, "cuda": cuda})
        }
        _ => Value::Null,
    };
    let gpu = |gpu: &Gpu| json!({"name": gpu.name, "compute_capability": gpu.arch.capability(), "support": prospect.coverage(gpu)});
    json!({
        "framework": framework,
        "python": prospect.python,
        "template": template.map(|template| &template.name),
        "route": prospect.build.as_ref().map(|(_, recipe)| recipe.route),
        "platform": prospect.platform,
        "declared": prospect.intent,
        "repairs": prospect.repairs,
        "gpus": prospect.machine.gpus.iter().map(gpu).collect::<Value>(),
        "driver": prospect.machine.driver,
        "fits": prospect.fits(),
        "findings": finding_text::data(&prospect.judgement.findings, &FixWriter::without_environment()),
        "alternatives": prospect.judgement.alternatives,
    })
}

fn describe(prospect: &Prospect) -> String {
    let mut page = match &prospect.build {
        Some((template, recipe)) => format!("{}: {}, by the {} route", template.name, template.summary(), recipe.route),
        None => "No build in the catalogue matches".into(),
    };
    if let Some(python) = &prospect.python {
        page += &format!(", Python {python}");
    }
    page += &format!(", on {}\n", prospect.platform);
    if let Some(code) = prospect.gpu_code() {
        page += &format!("  GPU code: {}\n", summaries::of_gpu_code(code));
    }
    for gpu in prospect.machine.gpus.iter().filter(|gpu| prospect.coverage(gpu) == Some(Coverage::Native)) {
        page += &format!("  {gpu} runs native code\n");
    }
    if !prospect.repairs.0.is_empty() {
        page += &format!("\nChanges that it needs:\n{}", change_text::repairs(&prospect.repairs));
    }
    let findings = finding_text::text(&prospect.judgement.findings, &FixWriter::without_environment());
    format!("{page}\n{findings}{}", conclusion(prospect))
}

fn conclusion(prospect: &Prospect) -> String {
    let machine = &prospect.machine;
    let alternatives = &prospect.judgement.alternatives;
    match prospect.fits() {
        Some(true) if machine.driver.is_some() => format!("It fits {machine}."),
        Some(true) => format!("It fits {machine}. The driver was not checked; name one with --driver."),
        Some(false) if alternatives.is_empty() => "It does not fit.".into(),
        Some(false) => format!("It does not fit. These do, nearest first: {}", text::join(alternatives, ", ")),
        None if prospect.gpu_code().is_none() => "Its GPU code is not known, so the fit was not checked.".into(),
        None => "No GPU is here or named, so the fit was not checked; name one with --gpu.".into(),
    }
}
