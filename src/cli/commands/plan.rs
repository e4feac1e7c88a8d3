//! `cuenv plan`.

use std::path::PathBuf;

use rattler_conda_types::Subdir;
use serde_json::{Value, json};

use crate::{
    catalog::{fit::Coverage, lookup::Catalog},
    cli::{
        app::{self, App},
        render::{change_text, finding_text, fix_text::FixWriter, summaries},
    },
    discover::intent::Intent,
    model::{error::Result, framework::Framework, gpu::Gpu, route::Route, template::Template},
    ops,
    ops::plan::{Preview, Question},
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
    /// Such as linux-64 or win-64
    #[arg(long, value_name = "P")]
    platform: Option<Subdir>,
    /// channels, wheels or conda-forge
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
        let preview = ops::plan::plan(&app.session, &question)?;
        let catalog = app.session.catalog();
        app.answer(data(catalog, &preview), || describe(catalog, &preview))?;
        Ok(app::status_of_checks(preview.fits() != Some(false)))
    }
}

fn data(catalog: &Catalog, preview: &Preview) -> Value {
    let template = preview.build.as_ref().map(|(template, _)| template);
    let framework = match (template, &preview.intent) {
        (Some(Template { framework: Some(Framework { name, version }), cuda, .. }), _) => {
            json!({"name": name, "version": version, "cuda": cuda})
        }
        (_, Some(Intent { framework: Some(name), version, cuda, .. })) => {
            json!({"name": name, "version": version, "cuda": cuda})
        }
        _ => Value::Null,
    };
    let gpu = |gpu: &Gpu| {
        json!({
            "name": gpu.name,
            "compute_capability": gpu.arch.capability(),
            "support": preview.coverage(catalog, gpu),
        })
    };
    let variants = preview.variants.iter().map(|(name, template)| json!({"name": name, "template": template}));
    json!({
        "framework": framework,
        "python": preview.python,
        "template": template.map(|template| &template.name),
        "route": preview.build.as_ref().map(|(_, recipe)| recipe.route),
        "platform": preview.platform,
        "variant": preview.variant,
        "variants": variants.collect::<Value>(),
        "declared": preview.intent,
        "repairs": preview.repairs,
        "gpus": preview.machine.gpus.iter().map(gpu).collect::<Value>(),
        "driver": preview.machine.driver,
        "fits": preview.fits(),
        "findings": finding_text::data(&preview.judgement.findings, &FixWriter::without_environment(preview.is_of_project)),
        "alternatives": preview.judgement.alternatives,
    })
}

fn describe(catalog: &Catalog, preview: &Preview) -> String {
    let mut page = match &preview.build {
        Some((template, recipe)) => format!("{}: {}, by the {} route", template.name, template.summary(), recipe.route),
        None => "No build in the catalogue matches".into(),
    };
    if let Some(python) = &preview.python {
        page += &format!(", Python {python}");
    }
    page += &format!(", on {}\n", preview.platform);
    if let Some(variant) = preview.variant.as_ref().filter(|_| preview.variants.len() > 1) {
        let all = text::join(preview.variants.iter().map(|(name, _)| name), ", ");
        page += &format!("  This is the variant {variant}, of {all}\n");
    }
    if let Some(code) = preview.gpu_code() {
        page += &format!("  GPU code: {}\n", summaries::of_gpu_code(code));
    }
    for gpu in preview.machine.gpus.iter().filter(|gpu| preview.coverage(catalog, gpu) == Some(Coverage::Native)) {
        page += &format!("  {gpu} runs native code\n");
    }
    if !preview.repairs.0.is_empty() {
        page += &format!("\nChanges that it needs:\n{}", change_text::repairs(&preview.repairs));
    }
    let findings =
        finding_text::text(&preview.judgement.findings, &FixWriter::without_environment(preview.is_of_project));
    format!("{page}\n{findings}{}", conclusion(preview))
}

fn conclusion(preview: &Preview) -> String {
    let machine = &preview.machine;
    let alternatives = &preview.judgement.alternatives;
    match preview.fits() {
        Some(true) if machine.driver.is_some() => format!("It fits {machine}."),
        Some(true) => format!("It fits {machine}. The driver was not checked; name one with --driver."),
        Some(false) if alternatives.is_empty() => "It does not fit.".into(),
        Some(false) => format!("It does not fit. These do, nearest first: {}", text::join(alternatives, ", ")),
        None if preview.build.as_ref().is_some_and(|(template, _)| template.is_for_cpu()) => {
            "It uses no NVIDIA GPU, so there is no fit to check.".into()
        }
        None if preview.gpu_code().is_none() => "Its GPU code is not known, so the fit was not checked.".into(),
        None => "No GPU is here or named, so the fit was not checked; name one with --gpu.".into(),
    }
}
