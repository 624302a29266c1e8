//! What the user may say about a source.

use quern_formats::cells::{DateFormat, Locale, Markers};
use quern_formats::csv::parse_delimiter;
use quern_store::{Field, Result, Type, bail};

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
    /// `csv` or `tsv`. Any other is refused by name.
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
        }
    }
}

impl ImportOptions {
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
        let implied = match self.format.as_deref() {
            None | Some("csv") => None,
            Some("tsv") => Some(b'\t'),
            Some("qtx") => bail!(Unsupported, "a qtx file is not imported; attach it"),
            Some(other) => {
                bail!(Unsupported, "the format {other:?} cannot be imported; the formats are csv, tsv and btx")
            }
        };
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
