//! How much the GPUs were used, for `bench` and `run --gpu-stats`.

use crate::{diagnose::probes::gpu_usage::GpuUsage, util::text};

const LEVELS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const SPARKLINE_WIDTH: usize = 30;

pub fn describe(gpus: &[GpuUsage]) -> String {
    if gpus.is_empty() {
        return "  not checked: NVML shows no GPU here".into();
    }
    text::join(gpus.iter().map(|gpu| format!("  GPU {} ({}): {}", gpu.index, gpu.name, account(gpu))), "\n")
}

fn account(gpu: &GpuUsage) -> String {
    let busy = match (gpu.mean_busy_percent, gpu.peak_busy_percent) {
        (Some(mean), Some(peak)) => {
            format!("; busy {mean:.0}% on average, {peak}% at most  {}", sparkline(&gpu.history))
        }
        _ if gpu.is_mig => "; MIG hides its utilisation".into(),
        _ => String::new(),
    };
    let memory = text::bytes(gpu.peak_bytes);
    match gpu.used {
        Some(true) => format!("used; peak memory {memory}{busy}"),
        Some(false) => "not used".into(),
        None if gpu.is_mig => "not checked: MIG hides its utilisation, and who uses it".into(),
        None if gpu.history.is_empty() => "not checked: the command ended before the first sample".into(),
        None => format!("probably used: its memory in use grew by {memory}, but NVML does not say by whom{busy}"),
    }
}

fn sparkline(percents: &[u32]) -> String {
    let level = |chunk: &[u32]| {
        let mean = chunk.iter().sum::<u32>() as usize / chunk.len();
        LEVELS[(mean * 7 / 100).min(7)]
    };
    percents.chunks(percents.len().div_ceil(SPARKLINE_WIDTH).max(1)).map(level).collect()
}
