//! `cuenv bench`.

use serde_json::json;

use crate::{
    cli::{
        app::App,
        flags::AnyEnvironmentFlags,
        render::{columns, usage_text},
        terminal,
    },
    model::error::Result,
    ops,
    ops::bench::{Benchmark, Comparison, Measured},
    util::text,
};

/// Time the CPU against the GPU at growing sizes
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    environment: AnyEnvironmentFlags,
}

impl Arguments {
    pub fn run(self, app: &App) -> Result<u8> {
        let benchmark = ops::bench::bench(&app.session, self.environment.examined())?;
        let measured = &benchmark.measured;
        let notes = if benchmark.has_windows_driver { &WINDOWS_NOTES[..] } else { &[] };
        let wins =
            json!({"matmul": measured.gpu_wins_from("matmul"), "convolution": measured.gpu_wins_from("convolution")});
        let data =
            terminal::merged(json!(measured), json!({"notes": notes, "gpu_wins_from": wins, "usage": benchmark.usage}));
        app.answer(data, || format!("{}\n\n{}", describe(&benchmark), notes.join("\n")))
    }
}

const BAR_WIDTH: f64 = 24.0;
const WINDOWS_NOTES: [&str; 2] = [
    "Task Manager can show 0% meanwhile: its graphs are for 3D and video. Switch one to Cuda, or watch nvidia-smi.",
    "nvidia-smi shows N/A for each process's memory, since Windows manages it and not NVIDIA's driver. \
    The total is right.",
];

fn describe(Benchmark { measured, usage, .. }: &Benchmark) -> String {
    let mut page = format!(
        "Median times, with {}; the bars are logarithmic.\n\n",
        text::count(measured.threads as usize, "CPU thread")
    );
    page += &chart(measured, "matmul", "Matrix product, SIZE x SIZE");
    page += &chart(measured, "convolution", "3 x 3 convolution, 8 images of 32 channels, SIZE x SIZE");
    let Some(gpu) = &measured.gpu else {
        return page + "torch sees no GPU, so only the CPU was measured. `cuenv doctor` says why.";
    };
    let copies = measured
        .transfers
        .iter()
        .map(|copy| vec![copy.direction.clone(), format!("{}/s", text::bytes(copy.bytes_per_second as u64))]);
    page +=
        &format!("Copies\n{}\n\nWhile this ran\n{}\n\n", columns::indented(&[], copies), usage_text::describe(usage));
    page + &format!("Below those sizes, {gpu} waits for launches and copies: use larger batches, and keep data on it.")
}

fn chart(measured: &Measured, operation: &str, title: &str) -> String {
    let all_times = || measured.timings.iter().map(|timing| timing.seconds);
    let fastest = all_times().fold(f64::MAX, f64::min);
    let slowest = all_times().fold(0.0, f64::max);
    let bar = |seconds: Option<f64>| {
        let share = |seconds: f64| ((seconds / fastest).ln() / (slowest / fastest).ln().max(1e-9)).min(1.0);
        seconds.map(|seconds| "█".repeat(1 + (BAR_WIDTH * share(seconds)) as usize)).unwrap_or_default()
    };
    let row = |Comparison { size, cpu, gpu }| {
        vec![size.to_string(), time(cpu), bar(cpu), time(gpu), bar(gpu), ratio(cpu, gpu)]
    };
    let table = columns::indented(&["SIZE", "CPU", "", "GPU"], measured.comparisons(operation).into_iter().map(row));
    let conclusion = match measured.gpu_wins_from(operation) {
        Some(size) => format!("  The GPU wins from size {size}.\n"),
        None if measured.gpu.is_some() => "  The GPU did not win at the largest size.\n".into(),
        None => String::new(),
    };
    format!("{title}\n{table}\n{conclusion}\n")
}

fn time(seconds: Option<f64>) -> String {
    columns::cell(seconds.map(|seconds| {
        if seconds < 1e-3 { format!("{:.0} µs", seconds * 1e6) } else { format!("{:.1} ms", seconds * 1e3) }
    }))
}

fn ratio(cpu: Option<f64>, gpu: Option<f64>) -> String {
    match (cpu, gpu) {
        (Some(cpu), Some(gpu)) if gpu < cpu => format!("GPU {:.1}x faster", cpu / gpu),
        (Some(cpu), Some(gpu)) => format!("CPU {:.1}x faster", gpu / cpu),
        _ => String::new(),
    }
}
