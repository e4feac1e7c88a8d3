//! `cuenv templates`.

use rattler_conda_types::Subdir;
use serde_json::{Value, json};

use crate::{
    catalog::lookup::Catalog,
    cli::{
        app::App,
        render::{columns, summaries},
        terminal,
    },
    model::{
        conda_requirement::CondaRequirement,
        error::Result,
        route::Route,
        target,
        template::{Recipe, Template},
    },
    ops::{self, gpu_fit, templates::Filter},
    regex,
    util::{text, yaml},
};

/// List the templates, or show one
#[derive(clap::Args)]
pub struct Arguments {
    /// A template to show in full
    #[arg(value_name = "T")]
    template: Option<String>,
    /// Only torch, tensorflow, jax or cuda
    #[arg(long, conflicts_with = "template")]
    framework: Option<String>,
    /// Only this CUDA, such as 11 or 11.3
    #[arg(long, conflicts_with = "template")]
    cuda: Option<String>,
    /// Only those that run on this GPU
    #[arg(long, conflicts_with = "template")]
    gpu: Vec<String>,
    /// Also earlier patch releases
    #[arg(long, conflicts_with = "template")]
    all: bool,
    /// Print the template as a file to start your own from
    #[arg(long, requires = "template")]
    yaml: bool,
}

impl Arguments {
    pub fn run(self, app: &App) -> Result<u8> {
        let catalog = app.session.catalog();
        if let Some(typed) = &self.template {
            let template = gpu_fit::find_template(&app.session, typed)?;
            let text = if self.yaml { yaml::to_string(&template)? } else { describe(catalog, &template) };
            return app
                .answer(terminal::merged(data(catalog, &template), json!({"recipes": template.routes})), || text);
        }
        let filter = Filter {
            framework: self.framework.as_deref(),
            cuda: self.cuda.as_deref(),
            gpus: &self.gpu,
            with_patch_releases: self.all,
        };
        let templates = ops::templates::list(&app.session, &filter)?;
        let listed: Value = templates.iter().map(|template| data(catalog, template)).collect();
        app.answer(json!({"templates": listed}), || {
            let header = ["TEMPLATE", "ALIAS", "FRAMEWORK", "CUDA", "PYTHON", "GPU CODE", "INSTALLED"];
            format!("{}\n{LEGEND}", columns::table(&header, templates.iter().map(|template| row(catalog, template))))
        })
    }
}

const LEGEND: &str = "\
INSTALLED names the routes by which it was really installed, its libraries loaded and its framework imported.
`cuenv templates NAME` shows one.";

fn data(catalog: &Catalog, template: &Template) -> Value {
    let platforms: Vec<_> =
        target::PLATFORMS.into_iter().filter(|platform| template.has_build_for(*platform)).collect();
    json!({
        "name": template.name,
        "aliases": template.aliases,
        "framework": template.framework,
        "cuda": template.cuda,
        "cudnn": template.cudnn,
        "python": template.python,
        "pythons": template.pythons,
        "routes": text::unique(template.routes.iter().map(|recipe| recipe.route)),
        "platforms": platforms,
        "verified": catalog.verified_routes(&template.name),
    })
}

fn row(catalog: &Catalog, template: &Template) -> Vec<String> {
    let alias = template
        .aliases
        .iter()
        .filter(|alias| !alias.names_its_cuda() && !alias.names_a_patch_release())
        .min_by_key(|alias| alias.as_str().len());
    let code = template.routes.iter().find_map(|recipe| recipe.code.as_ref());
    let range = code.and_then(|code| Some(format!("{} to {}", code.native.first()?, code.native.last()?)));
    vec![
        template.name.to_string(),
        alias.map(ToString::to_string).unwrap_or_default(),
        columns::cell(template.framework.as_ref()),
        template.cuda.map_or("none".into(), String::from),
        template.python.to_string(),
        columns::cell(range),
        text::join(catalog.verified_routes(&template.name), ", "),
    ]
}

fn describe(catalog: &Catalog, template: &Template) -> String {
    let driver = template.cuda.and_then(|cuda| catalog.cuda.get(cuda)?.minimum_driver(false));
    let python = match (template.pythons.first(), template.pythons.last()) {
        (Some(first), Some(last)) => format!("{} (builds exist for {first} to {last})", template.python),
        _ => template.python.to_string(),
    };
    let about = columns::labelled([
        ("aliases", Some(text::join(&template.aliases, ", "))),
        ("cuDNN", template.cudnn.clone().map(String::from)),
        ("Python", Some(python)),
        ("driver", driver.map(|driver| format!("{driver} or later on Linux"))),
    ]);
    let verified = catalog.verified_routes(&template.name);
    let routes: String = template.routes.iter().map(|recipe| describe_route(recipe, &verified)).collect();
    format!("{}: {}\n{about}\n{routes}", template.name, template.summary())
}

fn describe_route(recipe: &Recipe, verified: &[Route]) -> String {
    let in_words = |asked: &CondaRequirement| {
        regex!(r"\[version='=*([^']*)'.*").replace(asked.as_str(), " $1, the CUDA build").into_owned()
    };
    let mut packages: Vec<_> = recipe.conda.iter().chain(&recipe.companions).map(in_words).collect();
    packages.extend(
        recipe
            .wheels
            .iter()
            .map(|pin| format!("{} {} ({})", pin.name, pin.version, pin.index.as_deref().unwrap_or("PyPI"))),
    );
    packages.extend(recipe.pip.iter().map(ToString::to_string));
    let about = columns::labelled([
        ("packages", Some(packages.join("; "))),
        ("bounds", Some(text::join(&recipe.bounds.conda, "; "))),
        ("built with", recipe.built_with.map(|cuda| format!("CUDA {cuda}"))),
        ("GPU code", recipe.code.as_ref().map(summaries::of_gpu_code)),
    ]);
    let is_verified = recipe.platforms.contains(&Subdir::Linux64) && verified.contains(&recipe.route);
    let proof = if is_verified { " (really installed and imported)" } else { "" };
    format!("\n{} route, {}{proof}\n{about}\n", recipe.route, text::join(&recipe.platforms, " and "))
}
