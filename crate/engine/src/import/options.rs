//! What the user may say about a source.

use quern_formats::cells::{DateFormat, Locale, Markers};
use quern_formats::csv::parse_delimiter;
use quern_store::{Code, Error, Field, Result, Type, bail};

use crate::expr::Expr;
use crate::write::Repeats;
use crate::{Arrangement, WriteMode, suggest};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BadLines {
    #[default]
    Error,
    Skip,
}

/// What is `None` or empty is told from the content.
#[derive(Clone, Debug)]
pub struct ImportOptions {
    pub mode: WriteMode,
    pub arrangement: Arrangement,
    pub repeats: Repeats,
    /// The zone that an append takes the place of.
    pub zone: Option<Expr>,
    /// The source's name, for errors.
    pub source: Option<String>,
    /// One of [`super::format::NAMES`].
    pub format: Option<String>,
    /// Columns whose type is not inferred. See [`parse_type`].
    pub types: Vec<Field>,
    /// One ASCII character.
    pub delimiter: Option<String>,
    pub header: Option<bool>,
    /// The decimal mark: `.` or `,`.
    pub decimal: Option<String>,
    /// Such as `%d/%m/%Y` or `DD/MM/YYYY`.
    pub date_format: Option<String>,
    /// The cells that are null in every column, besides the empty one. They take the place of `NA` and the like.
    pub nulls: Option<Vec<String>>,
    pub bad_lines: BadLines,
    /// Whether a line of delimiters alone is a row of nulls.
    pub keeps_empty_rows: bool,
    pub sheet: Option<String>,
    /// Whether to stop once there are enough rows to show the types.
    pub is_sample: bool,
}

impl Default for ImportOptions {
    fn default() -> ImportOptions {
        ImportOptions {
            mode: WriteMode::Create,
            arrangement: Arrangement::default(),
            repeats: Repeats::Refuse,
            zone: None,
            source: None,
            format: None,
            types: Vec::new(),
            delimiter: None,
            header: None,
            decimal: None,
            date_format: None,
            nulls: None,
            bad_lines: BadLines::Error,
            keeps_empty_rows: false,
            sheet: None,
            is_sample: false,
        }
    }
}

impl ImportOptions {
    /// The names of the options that were given, of those that only some formats take.
    pub(super) fn given(&self) -> impl Iterator<Item = &'static str> {
        let all = [
            ("delimiter", self.delimiter.is_some()),
            ("header", self.header.is_some()),
            ("decimal", self.decimal.is_some()),
            ("nulls", self.nulls.is_some()),
            ("badLines", self.bad_lines != BadLines::Error),
            ("emptyRows", self.keeps_empty_rows),
            ("sheet", self.sheet.is_some()),
        ];
        all.into_iter().filter_map(|(name, is_given)| is_given.then_some(name))
    }

    /// Puts the source and the line in front of an error that is about them.
    pub(super) fn blame(&self, error: Error) -> Error {
        let source = self.source.as_deref();
        let is_about_source =
            matches!(error.code(), Code::Format | Code::Corrupt | Code::Limit | Code::Conversion | Code::Unsupported);
        let error = match (source, error.place().line) {
            (Some(source), Some(line)) => error.context(format_args!("{source}, line {line}")),
            (None, Some(line)) => error.context(format_args!("line {line}")),
            (Some(source), None) if is_about_source && !error.message().starts_with(source) => error.context(source),
            (_, None) => error,
        };
        if let Some(source) = source { error.in_file(source) } else { error }
    }

    pub(super) fn locale(&self) -> Result<Locale> {
        let mark = match self.decimal.as_deref() {
            None | Some(".") => b'.',
            Some(",") => b',',
            Some(other) => bail!(Argument, "decimal must be '.' or ',': got {other:?}"),
        };
        let date_format = self.date_format.as_deref().map(DateFormat::new).transpose()?;
        let markers = if self.nulls.is_some() { Markers::Empty } else { Markers::Usual };
        Ok(Locale { mark, grouping: self.decimal.is_some(), date_format, markers })
    }

    /// The delimiter, if an option says which it is.
    pub(super) fn delimiter(&self) -> Result<Option<u8>> {
        let implied = (self.format.as_deref() == Some("tsv")).then_some(b'\t');
        Ok(self.delimiter.as_deref().map(parse_delimiter).transpose()?.or(implied))
    }
}

/// A type by the name that `describe` shows, or by a usual SQL name for it.
pub fn parse_type(name: &str) -> Result<Type> {
    const TYPES: [(&[&str], Type); 10] = [
        (&["boolean", "bool"], Type::Boolean),
        (&["integer", "int", "bigint"], Type::Integer),
        (&["double", "float"], Type::Double),
        (&["decimal", "numeric"], Type::Decimal { precision: 18, scale: 3 }),
        (&["text", "varchar", "string"], Type::Text),
        (&["binary", "blob"], Type::Binary),
        (&["date"], Type::Date),
        (&["time"], Type::Time),
        (&["timestamp", "datetime"], Type::Timestamp),
        (&["any"], Type::Any),
    ];
    let lower = name.to_ascii_lowercase().replace(' ', "");
    if let Some(&(_, ty)) = TYPES.iter().find(|(names, _)| names.contains(&lower.as_str())) {
        return Ok(ty);
    }
    if let Some(("decimal" | "numeric", sizes)) = lower.strip_suffix(')').and_then(|open| open.split_once('(')) {
        let (precision, scale) = sizes.split_once(',').unwrap_or((sizes, "0"));
        return match (precision.parse(), scale.parse()) {
            (Ok(precision @ 1..=Type::MAX_PRECISION), Ok(scale)) if scale <= precision => {
                Ok(Type::Decimal { precision, scale })
            }
            _ => {
                bail!(Argument, "{name} is not a type: a decimal has 1 to 38 digits, and a scale of no more than that")
            }
        };
    }
    let names = TYPES.map(|(names, _)| names[0]);
    bail!(Argument, "\"{name}\" is not one of the types {}{}", names.join(", "), suggest::nearest(name, names))
}
