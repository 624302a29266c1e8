//! Operators, and the functions whose value depends on their arguments alone. Each is written once, for single values,
//! and any thread can call it.

mod dates;
mod numbers;
mod operators;
pub mod patterns;
pub mod sets;
mod text;

pub use operators::{Operator, negate};
use quern_formats::zone::Zone;
use quern_store::{Result, Type};
pub use text::like_pattern;

use crate::value::Val;

/// The letters after a call's `@`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Options(pub u64);

impl Options {
    /// `None` for a character that is no option of any function.
    pub fn bit(letter: char) -> Option<u64> {
        letter.to_digit(36).filter(|_| !letter.is_ascii_uppercase()).map(|digit| 1 << digit)
    }

    pub fn of(letters: &str) -> Options {
        Options(letters.chars().filter_map(Options::bit).fold(0, |all, bit| all | bit))
    }

    #[inline]
    pub fn has(self, letter: char) -> bool {
        Options::bit(letter).is_some_and(|bit| self.0 & bit != 0)
    }
}

/// What a function is told besides its arguments.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub options: Options,
    pub zone: &'a Zone,
}

/// How a function is called, which is both checked at each call and shown in the manual.
pub struct Signature {
    pub name: &'static str,
    /// The arguments at their fullest, such as `x:F,…;w`. Other forms follow a `|`.
    pub forms: &'static str,
    pub options: &'static str,
    pub summary: &'static str,
}

type Apply = fn(Setting, &[Val]) -> Result<Val>;
type Gives = fn(Options, &[Type]) -> Option<Type>;

pub struct Scalar {
    pub signature: Signature,
    /// The arguments that must be given.
    pub least: usize,
    /// Its first argument is written before it, with a dot.
    pub is_method: bool,
    /// A null first argument gives null.
    is_strict: bool,
    pub is_volatile: bool,
    pub uses_zone: bool,
    apply: Apply,
    /// The type of every value that it gives for arguments of these types, if there is one.
    pub gives: Gives,
}

const fn scalar(
    name: &'static str,
    forms: &'static str,
    least: usize,
    summary: &'static str,
    gives: Gives,
    apply: Apply,
) -> Scalar {
    let signature = Signature { name, forms, options: "", summary };
    Scalar { signature, least, is_method: false, is_strict: true, is_volatile: false, uses_zone: false, apply, gives }
}

const BOOLEAN: Gives = |_, _| Some(Type::Boolean);
const INTEGER: Gives = |_, _| Some(Type::Integer);
const DOUBLE: Gives = |_, _| Some(Type::Double);
const TEXT: Gives = |_, _| Some(Type::Text);
const VARIOUS: Gives = |_, _| None;

/// The table, by subject.
pub const SCALARS: [(&str, &[Scalar]); 3] =
    [("Values and numbers", numbers::ALL), ("Strings", text::ALL), ("Dates and times", dates::ALL)];

impl Scalar {
    const fn options(mut self, options: &'static str) -> Scalar {
        self.signature.options = options;
        self
    }

    const fn method(self) -> Scalar {
        Scalar { is_method: true, ..self }
    }

    const fn taking_null(self) -> Scalar {
        Scalar { is_strict: false, ..self }
    }

    const fn volatile(self) -> Scalar {
        Scalar { is_volatile: true, ..self }
    }

    const fn zoned(self) -> Scalar {
        Scalar { uses_zone: true, ..self }
    }

    pub fn all() -> impl Iterator<Item = &'static Scalar> {
        SCALARS.iter().flat_map(|(_, scalars)| *scalars)
    }

    pub fn find(name: &str, is_method: bool) -> Option<&'static Scalar> {
        Scalar::all().find(|scalar| scalar.signature.name == name && scalar.is_method == is_method)
    }

    #[inline]
    pub fn call(&self, setting: Setting, arguments: &[Val]) -> Result<Val> {
        if self.is_strict && arguments.first().is_some_and(Val::is_null) {
            Ok(Val::Null)
        } else {
            (self.apply)(setting, arguments)
        }
    }
}

/// An argument that was given and is not null.
fn given(arguments: &[Val], at: usize) -> Option<&Val> {
    arguments.get(at).filter(|argument| !argument.is_null())
}

fn int_or(arguments: &[Val], at: usize, default: i64) -> Result<i64> {
    given(arguments, at).map_or(Ok(default), Val::int)
}
