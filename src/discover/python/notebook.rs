//! The code in a Jupyter notebook.

use serde_json::Value;

use crate::regex;

/// Its code cells, one after the other. `None` if this is no notebook.
pub fn cells(json: &str) -> Option<String> {
    let notebook: Value = serde_json::from_str(json).ok()?;
    let mut code = String::new();
    for cell in notebook["cells"].as_array()?.iter().filter(|cell| cell["cell_type"] == "code") {
        let source: String = match &cell["source"] {
            Value::Array(lines) => lines.iter().filter_map(Value::as_str).collect(),
            other => other.as_str().unwrap_or_default().into(),
        };
        let is_other_language =
            source.trim_start().starts_with("%%") && !regex!(r"^\s*%%(time|capture)").is_match(&source);
        if !is_other_language {
            code += &source;
            code.push('\n');
        }
    }
    Some(code)
}

/// With `pass` in place of each line that is for IPython or the shell.
pub fn as_python(cells: &str) -> String {
    regex!(r"(?m)^([ \t]*)(?:\w+ *= *)?[!%](?:.*\\\n)*.*$").replace_all(cells, "${1}pass").into()
}
