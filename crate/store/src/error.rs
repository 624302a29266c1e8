//! The one error type. Its codes and places reach JavaScript unchanged, as `QuernError`.

use std::fmt;

pub type Result<T, E = Error> = std::result::Result<T, E>;

macro_rules! codes {
    ($($(#[$doc:meta])* $variant:ident = $name:literal,)*) => {
        /// What kind of thing went wrong. The names are part of the public API.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Code { $($(#[$doc])* $variant,)* }

        impl Code {
            pub fn name(self) -> &'static str {
                match self { $(Code::$variant => $name,)* }
            }

            pub fn from_name(name: &str) -> Option<Code> {
                match name { $($name => Some(Code::$variant),)* _ => None }
            }
        }
    };
}

codes! {
    /// The SQL does not parse, or breaks a rule of the language.
    Syntax = "syntax",
    /// Valid input that Quern does not handle.
    Unsupported = "unsupported",
    /// No such database, table, column or function.
    NotFound = "not_found",
    Exists = "exists",
    /// An operator or function was given a type that it does not take.
    Type = "type",
    /// A value cannot be held by the type asked for.
    Conversion = "conversion",
    Overflow = "overflow",
    /// A key is null or repeated.
    Key = "key",
    /// A wrong option, parameter or argument.
    Argument = "argument",
    /// A file to import is malformed.
    Format = "format",
    /// Stored bytes are missing or altered.
    Corrupt = "corrupt",
    /// An attached file was replaced while in use.
    Changed = "changed",
    /// A file that is read in place has values that its sample did not show. The same call will now convert it first.
    Outgrown = "outgrown",
    Quota = "quota",
    Storage = "storage",
    Network = "network",
    ReadOnly = "read_only",
    /// Another tab or process holds the database.
    Busy = "busy",
    Memory = "memory",
    /// Input is past a stated limit of size or nesting.
    Limit = "limit",
    /// A script failed itself with `end`.
    Script = "script",
    /// An outside database, or its connector, failed.
    Connector = "connector",
    Aborted = "aborted",
    Closed = "closed",
    /// A fault in Quern, such as a panic.
    Internal = "internal",
}

/// Where in the user's input an error lies. Lines and columns count from 1.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub file: Option<String>,
    /// Of an SPL script, such as `B3`.
    pub cell: Option<String>,
    pub line: Option<u64>,
    pub column: Option<u64>,
}

/// Boxed, so that a `Result` stays small in hot loops.
#[derive(Clone, Debug)]
pub struct Error(Box<Detail>);

#[derive(Clone, Debug)]
struct Detail {
    code: Code,
    message: String,
    place: Place,
}

/// Makes an [`Error`] from a code's name and a format string.
#[macro_export]
macro_rules! error {
    ($code:ident, $($message:tt)*) => { $crate::Error::new($crate::Code::$code, format!($($message)*)) };
}

/// Returns an [`Error`] made as by [`error!`].
#[macro_export]
macro_rules! bail {
    ($($arguments:tt)*) => { return Err($crate::error!($($arguments)*)) };
}

impl Error {
    #[cold]
    pub fn new(code: Code, message: impl Into<String>) -> Error {
        Error(Box::new(Detail { code, message: message.into(), place: Place::default() }))
    }

    pub fn code(&self) -> Code {
        self.0.code
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    pub fn place(&self) -> &Place {
        &self.0.place
    }

    /// Sets the line and column, unless a more exact place was set before.
    pub fn at(mut self, line: u64, column: Option<u64>) -> Error {
        if self.0.place.line.is_none() {
            self.0.place.line = Some(line);
            self.0.place.column = column;
        }
        self
    }

    pub fn in_cell(mut self, cell: &str) -> Error {
        self.0.place.cell.get_or_insert_with(|| cell.to_owned());
        self
    }

    pub fn in_file(mut self, file: &str) -> Error {
        self.0.place.file.get_or_insert_with(|| file.to_owned());
        self
    }

    /// Puts what was being done in front of the message.
    pub fn context(mut self, context: impl fmt::Display) -> Error {
        self.0.message = format!("{context}: {}", self.0.message);
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {}

impl From<arrow_schema::ArrowError> for Error {
    fn from(error: arrow_schema::ArrowError) -> Error {
        Error::new(Code::Internal, error.to_string())
    }
}
