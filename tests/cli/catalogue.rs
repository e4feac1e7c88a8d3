//! The catalogue against the public facts, and `plan` and `templates` on top of it.

use cuenv::{catalog::lookup::Catalog, model::route::Route};
use rattler_conda_types::{PackageRecord, Subdir};

use crate::{
    support::{rows, sandbox::*, shared},
    world::World,
};

#[test]
fn plan_tells_the_kinds_of_fit_apart_without_the_network() {
    let world = World::new();
    for (line, status, code, nearest) in [
        ("torch14 --gpu 'RTX 3090'", 3, "gpu-too-new", "torch-1.8-cu111"),
        ("torch112 --gpu 'RTX 4090'", 0, "nvrtc-arch-unknown", "torch-2.0-cu118"),
        ("torch112 --gpu h100", 0, "ptx-jit", "torch-2.0-cu118"),
        ("torch112 --gpu h100 --route wheels", 3, "gpu-too-new", "torch-2.0-cu118"),
        ("torch112 --gpu h100 --driver 460.32", 3, "ptx-newer-than-driver", "torch-2.0-cu118"),
        ("torch-2.14-cu130 --gpu 'Quadro P5000'", 3, "gpu-too-old", "torch-2.14-cu126"),
        ("torch112 --gpu sm_75 --driver 441.22 --platform win-64", 3, "driver-too-old", "torch-1.10-cu102"),
        ("torch112 --gpu sm_75 --driver 440.33", 3, "driver-too-old", "torch-1.12-cu102"),
    ] {
        let planned = world.json(&format!("plan {line}"), status);
        first(&planned, code);
        assert_eq!(planned["fits"], status == 0, "{line}");
        assert_eq!(planned["alternatives"][0], nearest, "{line}: {}", planned["alternatives"]);
    }
    let planned = world.json("plan torch112 --gpu rtx3090 --driver 461.33", 0);
    assert_eq!(
        [&planned["gpus"][0]["support"], &planned["findings"][0]["code"]],
        ["native", "minor-version-compatibility"]
    );
    assert!(world.json("plan torch14", 0)["fits"].is_null());
    assert!(world.server.requests().is_empty());
    contains(world.refused("plan torch14 --gpu 'rtx 3091'", 2, "unknown-gpu"), &["rtx3090"]);
}

#[test]
fn a_bare_framework_is_planned_as_its_newest_build_that_fits() {
    let planned = World::new().json("plan torch --gpu 'Quadro P5000'", 0);
    assert_eq!(planned["template"], "torch-2.14-cu126");
}

#[test]
fn plan_agrees_with_public_reports_of_what_runs_where() {
    let Some(reports) = shared("facts/gpu-reports.tsv") else { return };
    let world = World::new();
    for row in rows(&reports) {
        let driver = if row["driver"].is_empty() { String::new() } else { format!("--driver {}", row["driver"]) };
        let line = format!("plan {} --gpu '{}' {driver}", row["arguments"], row["gpu"]);
        let planned = world.json(&line, if row["works"] == "no" { 3 } else { 0 });
        let warns = planned["findings"].as_array().unwrap().iter().any(|finding| finding["severity"] == "warning");
        assert_eq!(planned["fits"], row["works"] != "no", "{line}");
        if row["works"] == "partly" {
            assert!(warns, "{line}");
        }
    }
}

#[test]
fn inside_a_project_the_fix_for_a_misfit_moves_that_project() {
    let world = World::new();
    let user = world.with("SIM_GPUS", "RTX 3090:86");
    user.write("cuenv.yaml", "template: torch-1.12-cu102\ndependencies:\n  - pip: [gamma]  # mine\n");
    let fix = "update --template torch-1.12-cu113";
    contains(user.refused("sync", 3, "gpu-too-new"), &[&format!("cuenv {fix}")]);
    assert_eq!(user.json(fix, 0)["verdict"], "pass");
    contains(user.read("cuenv.yaml"), &["template: torch-1.12-cu113", "[gamma]  # mine"]);
}

#[test]
fn templates_are_filtered_by_framework_cuda_and_gpu() {
    let listed = World::new().json("templates --framework torch --cuda 11 --gpu h100", 0);
    let names: Vec<_> =
        listed["templates"].as_array().unwrap().iter().map(|template| text(&template["name"])).collect();
    assert!(names[0] == "torch-2.0-cu118" && names.iter().all(|name| name.ends_with("cu118")), "{names:?}");
}

#[test]
fn every_official_build_has_a_template_and_every_template_a_package() {
    let Some(facts) = shared("facts") else { return };
    let builds = rows(&facts.join("torch-builds.tsv"));
    let wheels = rows(&facts.join("torch-wheels.tsv"));
    let catalog = Catalog::built_in();
    let torches: Vec<_> =
        catalog.of_framework("torch").into_iter().map(|(template, version)| (template, version.as_str())).collect();
    for build in &builds {
        assert!(
            torches
                .iter()
                .any(|(template, version)| *version == build["torch"]
                    && template.cuda.unwrap().to_string() == build["cuda"]),
            "{build:?}"
        );
    }
    for (template, version) in torches {
        let build = builds
            .iter()
            .find(|build| build["torch"] == version && build["cuda"] == template.cuda.unwrap().to_string())
            .unwrap_or_else(|| panic!("{} is no official build", template.name));
        let tag = format!("cu{}", template.cuda.unwrap().compact());
        let is_listed = wheels.iter().any(|wheel| {
            wheel["index_tag"] == tag
                && wheel["filename"].starts_with(&format!("torch-{version}"))
                && wheel["filename"].contains(&format!("cp{}", template.python.compact()))
        });
        let has_conda_build = template.recipe(Subdir::Linux64, Route::Channels).is_some_and(|recipe| {
            let record = PackageRecord::new(
                "pytorch".parse().unwrap(),
                version.parse::<rattler_conda_types::Version>().unwrap(),
                format!("py{}_{}", template.python, build["conda_build_linux"]).parse().unwrap(),
            );
            recipe.conda[0].matches(&record)
        });
        // The list of wheels ends at 2.7.1; the table of builds then names the index folder.
        assert!(is_listed || has_conda_build || build["wheel_tag"].contains(&tag), "{}", template.name);
    }
}
