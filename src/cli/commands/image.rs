//! `cuenv image`.

use std::path::PathBuf;

use rattler_conda_types::Subdir;
use serde_json::json;

use crate::{
    cli::{app::App, flags::EnvironmentFlags},
    model::error::Result,
    ops::image::build::{self, Imaged, Request},
    sources::oci::compression::Compression,
    util::text,
};

/// Write an environment as a container image, with no Docker and no root
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    environment: EnvironmentFlags,
    /// The OCI archive to write
    #[arg(long, short, value_name = "FILE", required_unless_present = "push")]
    output: Option<PathBuf>,
    /// What to build on: an image in a registry, or an archive of one [default: a slim Debian that suits the lock]
    #[arg(long, value_name = "REF|FILE")]
    base: Option<String>,
    /// Upload it under this name, with the login in Docker's config
    #[arg(long, value_name = "REF")]
    push: Option<String>,
    /// Its name once the archive is loaded [default: that of --push, else the environment's]
    #[arg(long, value_name = "NAME", requires = "output")]
    tag: Option<String>,
    /// Of the layers. zstd is quicker and smaller, but older runtimes cannot read it
    #[arg(long, default_value = "gzip")]
    compression: CompressionName,
    /// One of the locked Linux platforms [default: this machine's]
    #[arg(long)]
    platform: Option<Subdir>,
    /// The cuenv to put in it, as another processor needs [default: this one]
    #[arg(long, value_name = "FILE")]
    cuenv: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum CompressionName {
    Gzip,
    Zstd,
}

impl Arguments {
    pub fn run(self, app: &App) -> Result<u8> {
        let request = Request {
            name: self.environment.name(),
            platform: self.platform,
            base: self.base.as_deref(),
            output: self.output.as_deref(),
            push: self.push.as_deref(),
            tag: self.tag.as_deref(),
            compression: match self.compression {
                CompressionName::Gzip => Compression::Gzip,
                CompressionName::Zstd => Compression::Zstd,
            },
            cuenv: self.cuenv.as_deref(),
        };
        let imaged = build::image(&app.session, &request, &|question| app.terminal.confirm(question))?;
        let data = json!({
            "name": imaged.environment.name,
            "variant": imaged.environment.variant,
            "platform": imaged.platform,
            "base": imaged.base,
            "digest": imaged.digest,
            "tag": imaged.tag,
            "path": imaged.path.as_ref().map(|path| path.to_string_lossy()),
            "pushed": self.push,
            "uploaded_bytes": imaged.uploaded_bytes,
            "bytes": imaged.bytes(),
            "layers": imaged.layers,
            "has_cuenv": imaged.has_cuenv,
            "checked": false,
        });
        app.acknowledge(data, || self.summary(&imaged))
    }

    fn summary(&self, imaged: &Imaged) -> String {
        let new_bytes = imaged.layers.iter().filter(|layer| !layer.reused).map(|layer| layer.bytes).sum();
        let mut lines = vec![
            format!(
                "Made an image for {} on {}: {} in {}, {} of it new",
                imaged.platform,
                imaged.base,
                text::bytes(imaged.bytes()),
                text::count(imaged.layers.len(), "layer"),
                text::bytes(new_bytes)
            ),
            format!("  digest  {}", imaged.digest),
        ];
        if let Some(path) = &imaged.path {
            lines.push(format!("  file    {}", path.display()));
        }
        if let Some((name, bytes)) = self.push.as_ref().zip(imaged.uploaded_bytes) {
            lines.push(format!("  pushed  {name} ({} sent)", text::bytes(bytes)));
        }
        if !imaged.has_cuenv {
            lines.push("Not checked: nothing has run in it yet.".into());
            return lines.join("\n");
        }
        lines.push("Not checked: nothing has run in it yet. Check it with either of these:".into());
        let name = self.push.as_ref().filter(|_| self.output.is_none()).unwrap_or(&imaged.tag);
        let name = name.rsplit("://").next().unwrap_or(name);
        let [for_docker, for_apptainer] = if imaged.is_for_gpus { [" --gpus all", " --nv"] } else { ["", ""] };
        let file = self.output.as_ref().map(text::shell_word);
        let load = file.as_ref().map(|file| format!("docker load -i {file} && ")).unwrap_or_default();
        let source = file.map_or_else(|| format!("docker://{name}"), |file| format!("oci-archive:{file}"));
        lines.push(format!("  {load}docker run --rm{for_docker} {name} cuenv check"));
        lines.push(format!("  apptainer exec{for_apptainer} {source} cuenv check"));
        lines.join("\n")
    }
}
