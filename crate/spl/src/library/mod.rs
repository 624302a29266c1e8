//! The functions that are not scalar, by subject. The manual's list is made from these tables.

mod cursors;
mod databases;
mod files;
mod general;
mod sequences;
mod stored;
mod tables;

use std::fmt::Write;

use crate::run::Function;
use crate::scalar::{SCALARS, Signature};
use crate::syntax::Parser;
use crate::value::Receiver;

/// An entry of a table: its receivers, name, forms, options, summary and function.
macro_rules! function {
    ($($on:ident)|+, $name:literal, $forms:literal, $options:literal, $summary:literal, $run:path) => {
        $crate::run::Function {
            on: &[$($crate::value::Receiver::$on),+],
            signature: $crate::scalar::Signature { name: $name, forms: $forms, options: $options, summary: $summary },
            run: |call| Box::pin($run(call)),
        }
    };
}
use function;

const GROUPS: [(&str, &[Function]); 7] = [
    ("Scripts", general::ALL),
    ("Sequences", sequences::ALL),
    ("Records and table sequences", tables::ALL),
    ("Cursors and channels", cursors::ALL),
    ("Files", files::ALL),
    ("Composite tables", stored::ALL),
    ("Outside databases", databases::ALL),
];

pub fn functions() -> Vec<&'static Function> {
    GROUPS.iter().flat_map(|(_, functions)| *functions).collect()
}

fn row(out: &mut String, receivers: &[&str], Signature { name, forms, options, summary }: &Signature) {
    let calls: Vec<String> = forms.split('|').map(|form| format!("`{}{name}({form})`", receivers[0])).collect();
    let others: String =
        receivers[1..].iter().map(|receiver| format!(", also on `{}`", receiver.trim_end_matches('.'))).collect();
    let options = if options.is_empty() { String::new() } else { format!("`@{options}`") };
    writeln!(out, "| {}{others} | {options} | {} |", calls.join(", "), summary.replace('|', "\\|"))
        .expect("a string takes any text");
}

/// Every function, as Markdown.
pub fn reference() -> String {
    let heading = |out: &mut String, subject: &str| {
        out.push_str(&format!("\n### {subject}\n\n| Call | Options | Gives |\n|---|---|---|\n"))
    };
    let mut out = String::new();
    heading(&mut out, "Choices");
    Parser::choices().iter().for_each(|signature| row(&mut out, &[""], signature));
    for (subject, scalars) in SCALARS {
        heading(&mut out, subject);
        scalars.iter().for_each(|scalar| row(&mut out, &[if scalar.is_method { "v." } else { "" }], &scalar.signature));
    }
    for (subject, functions) in GROUPS {
        heading(&mut out, subject);
        let prefix = |on: &Receiver| ["", "A.", "r.", "cs.", "ch.", "f.", "T.", "db."][*on as usize];
        functions.iter().for_each(|function| {
            row(&mut out, &function.on.iter().map(prefix).collect::<Vec<_>>(), &function.signature)
        });
    }
    out
}
