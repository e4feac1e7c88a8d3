//! `templates`.

use rattler_conda_types::Subdir;
use serde_json::json;

use super::{Outcome, Session, cli::Templates, misfit};
use crate::{
    catalog::{self, GpuCode, Recipe, Template, cuda},
    error::Error,
    findings::fit,
    support::{
        text,
        version::{dotted, is_dotted},
    },
    ui::table::{cell, table},
};

pub fn describe_code(code: &GpuCode) -> String {
    let ptx = code.ptx.map(|sm| format!(", PTX from sm_{sm}")).unwrap_or_default();
    format!(
        "{}{ptx}{}",
        text::join(code.native.iter().map(|sm| format!("sm_{sm}")), " "),
        if code.assumed { " (inferred)" } else { "" }
    )
}

fn data(template: &Template) -> serde_json::Value {
    let routes: indexmap::IndexSet<_> = template.routes.iter().map(|recipe| recipe.route.name()).collect();
    let platforms: Vec<_> = [Subdir::Linux64, Subdir::Win64]
        .into_iter()
        .filter(|platform| template.recipes(*platform).next().is_some())
        .collect();
    json!({
        "name": template.name, "aliases": template.aliases, "framework": template.framework, "cuda": template.cuda, "cudnn": template.cudnn,
        "python": template.python, "pythons": template.pythons, "routes": routes, "platforms": platforms, "verified": catalog::verified(&template.name),
    })
}

pub fn templates(session: &Session, arguments: &Templates) -> Outcome {
    let context = &session.context;
    if let Some(name) = &arguments.template {
        let template = catalog::find(name, &context.folders.config, &context.directory)?;
        let yaml = serde_yaml::to_string(&template).map_err(|error| Error::caused_by("internal", &error))?;
        let mut fields = data(&template);
        fields["recipes"] = json!(template.routes);
        session.ui.answer(fields, || if arguments.yaml { yaml } else { describe(&template) });
        return Ok(0);
    }
    let framework = arguments
        .framework
        .as_ref()
        .map(|name| name.to_lowercase().replace("pytorch", "torch").replace("tf", "tensorflow"));
    if framework.as_ref().is_some_and(|name| !["torch", "tensorflow", "jax", "cuda"].contains(&name.as_str()))
        || arguments.cuda.as_ref().is_some_and(|cuda| !is_dotted(cuda, 2))
    {
        return Err(Error::usage("invalid-argument", "that is not a framework or a CUDA version")
            .hint("--framework takes torch, tensorflow, jax or cuda; --cuda takes a version such as 11 or 11.3"));
    }
    let machine = misfit::listed_machine(&arguments.gpu)?;
    let mut templates = catalog::all(&context.folders.config)?;
    templates.retain(|template| {
        (arguments.all || template.is_listed() || !catalog::built_in().contains(template))
            && framework
                .as_ref()
                .is_none_or(|name| name == template.framework.as_ref().map_or("cuda", |framework| &framework.name))
            && arguments.cuda.as_ref().is_none_or(|cuda| dotted(&template.cuda).starts_with(&dotted(cuda)))
            && (machine.gpus.is_empty() || fit::fits(template, Subdir::Linux64, &machine))
    });
    session.ui.answer(json!({"templates": templates.iter().map(data).collect::<Vec<_>>()}), || {
        let row = |template: &Template| {
            let native = template.routes.iter().find_map(|recipe| recipe.code.as_ref()).and_then(|code| Some(format!("sm_{} to sm_{}", code.native.first()?, code.native.last()?)));
            let alias = template.aliases.iter().filter(|alias| !alias.contains("-cu")).min_by_key(|alias| alias.len());
            let verified = catalog::verified(&template.name);
            let framework = template.framework.as_ref().map(|framework| format!("{} {}", framework.name, framework.version));
            vec![template.name.clone(), alias.cloned().unwrap_or_default(), cell(framework), template.cuda.clone(), template.python.clone(), cell(native), text::join(verified, ", ")]
        };
        let legend = "INSTALLED names the routes by which it was really installed, its libraries loaded and its framework imported.";
        format!("{}\n{legend}\n`cuenv templates NAME` shows one.", table(&["TEMPLATE", "ALIAS", "FRAMEWORK", "CUDA", "PYTHON", "GPU CODE", "INSTALLED"], templates.iter().map(row)))
    });
    Ok(0)
}

fn describe(template: &Template) -> String {
    let driver = cuda::release(&template.cuda)
        .and_then(|release| release.minimum_driver(false))
        .map(|driver| format!("{driver} or later on Linux"));
    let pythons = template
        .pythons
        .first()
        .zip(template.pythons.last())
        .map(|(first, last)| format!(" (builds exist for {first} to {last})"))
        .unwrap_or_default();
    let facts = [
        ("aliases", Some(template.aliases.join(", ")).filter(|list| !list.is_empty())),
        ("cuDNN", template.cudnn.clone()),
        ("Python", Some(format!("{}{pythons}", template.python))),
        ("driver", driver),
    ];
    let route = |recipe: &Recipe| {
        let wheels = recipe
            .wheels
            .iter()
            .map(|pin| format!("{} {} ({})", pin.name, pin.version, pin.index.as_deref().unwrap_or("PyPI")));
        let plain =
            |spec: &String| crate::regex!(r"\[version='=*([^']*)'.*").replace(spec, " $1, the CUDA build").into_owned();
        let packages = text::join(
            recipe.conda.iter().chain(&recipe.companions).map(plain).chain(wheels).chain(recipe.pip.iter().cloned()),
            "; ",
        );
        let bounds = Some(recipe.bounds.conda.join("; ")).filter(|bounds| !bounds.is_empty());
        let is_verified =
            recipe.platforms.contains(&Subdir::Linux64) && catalog::verified(&template.name).contains(&recipe.route);
        let facts = [
            ("packages", Some(packages)),
            ("bounds", bounds),
            ("built with", recipe.built_with.as_ref().map(|cuda| format!("CUDA {cuda}"))),
            ("GPU code", recipe.code.as_ref().map(describe_code)),
        ];
        format!(
            "\n{} route, {}{}\n{}\n",
            recipe.route,
            text::join(&recipe.platforms, " and "),
            if is_verified { " (really installed and imported)" } else { "" },
            pairs(facts)
        )
    };
    format!(
        "{}: {}\n{}\n{}",
        template.name,
        template.summary(),
        pairs(facts),
        template.routes.iter().map(route).collect::<String>()
    )
}

pub fn pairs<const N: usize>(facts: [(&str, Option<String>); N]) -> String {
    text::indent(&table(&[], facts.into_iter().filter_map(|(label, value)| Some(vec![label.into(), value?]))), 2)
}
