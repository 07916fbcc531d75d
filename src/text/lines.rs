//! Characters that do not show.

use itertools::Itertools;

/// With a line feed for each kind of line ending.
pub fn unix_lines(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// Without what editors add unseen and a model would read: spaces at the ends of lines, and no-break ones.
pub fn without_hidden_spaces(text: &str) -> String {
    let text = unix_lines(text).replace(['\u{a0}', '\u{202f}'], " ");
    text.split('\n').map(str::trim_end).join("\n")
}

/// As [`printable`], for text that must stay on one line.
pub fn printable_line(text: &str) -> String {
    printable(text).replace('\n', "\\u000a")
}

/// Spells out the control characters that a terminal would obey. The spelling is JSON's, so JSON keeps its meaning.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() && !matches!(c, '\n' | '\t') {
            shown += &format!("\\u{:04x}", u32::from(c));
        } else {
            shown.push(c);
        }
    }
    shown
}
