//! A file server on loopback, with ranges and scripted faults.

use std::{
    io::{BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    path::PathBuf,
    sync::{Arc, Mutex},
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    Status(u16),
    /// Closes the connection without an answer.
    Drop,
    /// Sends half of what it promised, then closes.
    Cut,
    /// Sends half, then nothing.
    Stall,
    Corrupt,
    IgnoreRanges,
    /// Serves a longer file, as if it had just been replaced.
    Grow,
    /// Answers 401 unless the request holds this text.
    Require(&'static str),
    /// Sends the client to the same file at this port, without any token in the path.
    Redirect(u16),
    /// Nothing: it lets this many requests pass before the next fault applies.
    Pass,
}

#[derive(Default)]
struct Script {
    /// A part of the path, what to do, and how many more times.
    faults: Vec<(String, Fault, usize)>,
    requests: Vec<String>,
}

pub struct Server {
    pub url: String,
    script: Arc<Mutex<Script>>,
}

impl Server {
    /// Serves each path from the first root that has it.
    pub fn start(roots: Vec<PathBuf>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let script = Arc::<Mutex<Script>>::default();
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), script: script.clone() };
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let roots = roots.clone();
                let script = script.clone();
                std::thread::spawn(move || answer(stream, &roots, &script));
            }
        });
        server
    }

    pub fn fail(&self, part: &str, fault: Fault, times: usize) {
        self.script.lock().unwrap().faults.push((part.into(), fault, times));
    }

    pub fn port(&self) -> u16 {
        self.url.rsplit(':').next().unwrap().parse().unwrap()
    }

    pub fn heal(&self) {
        self.script.lock().unwrap().faults.clear();
    }

    /// The request lines and headers since the last call.
    pub fn requests(&self) -> Vec<String> {
        std::mem::take(&mut self.script.lock().unwrap().requests)
    }
}

fn answer(mut stream: TcpStream, roots: &[PathBuf], script: &Mutex<Script>) -> Option<()> {
    let head: Vec<_> =
        BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let path = percent_encoding::percent_decode_str(head.first()?.split(' ').nth(1)?).decode_utf8_lossy().into_owned();
    let is_get = head[0].starts_with("GET");
    let fault = {
        let mut script = script.lock().unwrap();
        script.requests.push(head.join("\n"));
        let planned = script.faults.iter_mut().find(|(part, fault, times)| {
            path.contains(part) && *times > 0 && (is_get || matches!(fault, Fault::Status(_)))
        });
        planned.map(|(_, fault, times)| {
            *times -= 1;
            *fault
        })
    };
    if fault == Some(Fault::Drop) {
        return None;
    }
    let path = cuenv::regex!("^/t/[^/]+").replace(&path, "");
    let path = path.split('?').next()?;
    let file = format!("{}{}", &path[1..], if path.ends_with('/') { "index.html" } else { "" });
    let (mut status, mut body) = match (fault, roots.iter().find_map(|root| std::fs::read(root.join(&file)).ok())) {
        (Some(Fault::Status(status)), _) => (status, Vec::new()),
        (Some(Fault::Require(text)), _) if !head.iter().any(|line| line.contains(text)) => (401, Vec::new()),
        (Some(Fault::Redirect(_)), _) => (302, Vec::new()),
        (Some(Fault::Grow), Some(body)) => (200, [&b"new"[..], &body].concat()),
        (_, None) => (404, Vec::new()),
        (_, Some(body)) => (200, body),
    };
    let mut headers =
        format!("Content-Type: {}\r\n", if file.ends_with(".html") { "text/html" } else { "application/octet-stream" });
    if let Some(Fault::Redirect(port)) = fault {
        headers += &format!("Location: http://localhost:{port}{path}\r\n");
    }
    let requested_range = |line: &String| {
        let (start, last) = line.strip_prefix("range: bytes=")?.split_once('-')?;
        Some(start.parse().ok()?..last.parse().map_or(body.len(), |last: usize| body.len().min(last + 1)))
    };
    if let Some(range) =
        head.iter().find_map(requested_range).filter(|range| !range.is_empty() && fault != Some(Fault::IgnoreRanges))
    {
        headers += &format!("Content-Range: bytes {}-{}/{}\r\n", range.start, range.end - 1, body.len());
        status = 206;
        body = body[range].to_vec();
    }
    write!(stream, "HTTP/1.1 {status} X\r\n{headers}Content-Length: {}\r\nConnection: close\r\n\r\n", body.len())
        .ok()?;
    match fault {
        Some(Fault::Cut | Fault::Stall) => body.truncate(body.len() / 2),
        Some(Fault::Corrupt) if !body.is_empty() => body[0] ^= 1,
        _ => {}
    }
    stream.write_all(if is_get { &body } else { &[] }).ok()?;
    if fault == Some(Fault::Stall) {
        // Until the client gives up.
        let _ = std::io::Read::read(&mut stream, &mut [0]);
    }
    Some(())
}
