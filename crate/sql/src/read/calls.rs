//! Calls of functions and aggregates, with those that have a syntax of their own.

use quern_engine::expr::Expr;
use quern_engine::expr::functions::Definition;
use quern_engine::plan::Aggregate;
use quern_engine::suggest;
use quern_store::{Result, Type, Value, bail, same_name};
use sqlparser::ast::{
    self, CeilFloorKind, DateTimeField, DuplicateTreatment, FunctionArg, FunctionArgExpr, FunctionArgumentClause,
    FunctionArguments, InTarget, TrimWhereField,
};

use super::{LONE_ROW, Reader};
use crate::relation::plain_name;
use crate::term::{Shape, Term};
use crate::types::parse_type;

/// The functions that read the clock, and whether they may be written without parentheses.
const CLOCKS: [(&str, Type, bool); 7] = [
    ("now", Type::Timestamp, false),
    ("today", Type::Date, false),
    ("current_timestamp", Type::Timestamp, true),
    ("current_date", Type::Date, true),
    ("current_time", Type::Time, true),
    ("localtimestamp", Type::Timestamp, true),
    ("localtime", Type::Time, true),
];

/// What a call says, once all that is unsupported in it has been refused.
struct Parts<'a> {
    name: String,
    arguments: Vec<&'a ast::Expr>,
    distinct: bool,
    star: bool,
}

impl Reader<'_> {
    /// The time, if the name asks for it. A `bare` name has no parentheses after it.
    pub(super) fn clock(&self, name: &str, bare: bool) -> Result<Option<Term>> {
        let Some(&(name, ty, _)) = CLOCKS.iter().find(|clock| same_name(clock.0, name) && (clock.2 || !bare)) else {
            return Ok(None);
        };
        let Some(now) = self.source.now() else { bail!(Unsupported, "{name} needs a clock, and this host has none") };
        let value = Expr::literal(Value::Int(now), Type::Timestamp).cast(ty)?;
        let spelling = format!("{name}{}", if bare { "" } else { "()" });
        Ok(Some(Term::leaf(Shape::Constant(value, Some(spelling)), self.place)))
    }

    #[inline(never)]
    fn parts<'f>(&mut self, function: &'f ast::Function) -> Result<Parts<'f>> {
        let ast::Function { name, uses_odbc_syntax, parameters, args, within_group, filter: _, null_treatment, over } =
            function;
        let name = plain_name(name, "function")?;
        self.place = name.span.start;
        let constructs = [
            (over.is_some(), "OVER (a window function)"),
            (*uses_odbc_syntax, "the ODBC call syntax"),
            (!matches!(parameters, FunctionArguments::None), "a second list of arguments"),
            (!within_group.is_empty(), "WITHIN GROUP"),
            (null_treatment.is_some(), "IGNORE NULLS or RESPECT NULLS"),
            (matches!(args, FunctionArguments::Subquery(_)), "SELECT inside an expression"),
        ];
        self.source.refuse(&constructs, self.place)?;
        let mut parts =
            Parts { name: name.value.to_ascii_lowercase(), arguments: Vec::new(), distinct: false, star: false };
        let FunctionArguments::List(ast::FunctionArgumentList { duplicate_treatment, args, clauses }) = args else {
            return Ok(parts);
        };
        match clauses.first() {
            Some(FunctionArgumentClause::OrderBy(_)) => return Err(self.unsupported("ORDER BY inside a call")),
            Some(other) => bail!(Unsupported, "{other} inside a call is not supported"),
            None => parts.distinct = *duplicate_treatment == Some(DuplicateTreatment::Distinct),
        }
        for argument in args {
            match argument {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => parts.arguments.push(expr),
                FunctionArg::Unnamed(FunctionArgExpr::Wildcard) if args.len() == 1 => parts.star = true,
                FunctionArg::Unnamed(other) => bail!(Unsupported, "{other} as an argument is not supported"),
                FunctionArg::Named { .. } | FunctionArg::ExprNamed { .. } => {
                    bail!(Unsupported, "named arguments are not supported")
                }
            }
        }
        if parts.name == "count_star" && args.is_empty() {
            parts.name = "count".to_owned();
        }
        Ok(parts)
    }

    #[inline(never)]
    fn shape(&self, Parts { name, arguments, distinct, star }: &Parts, filtered: bool) -> Result<Shape> {
        if Aggregate::NAMES.contains(&name.as_str()) {
            if arguments.len() > 1 || arguments.is_empty() && (name != "count" || *distinct) {
                bail!(Type, "{name} takes one expression");
            }
            return Ok(Shape::Aggregate { name: name.clone(), distinct: *distinct, filtered });
        }
        let scalars = || Definition::all().flat_map(Definition::names).chain(CLOCKS.map(|clock| clock.0));
        if !scalars().any(|known| known == name) {
            let known = Aggregate::NAMES.iter().copied().chain(scalars()).filter(|known| known.len() > 1);
            bail!(NotFound, "there is no function \"{name}\"{}", suggest::nearest(name, known));
        }
        if *distinct || *star || filtered {
            bail!(Syntax, "{name} is not an aggregate, so it takes no DISTINCT, FILTER or *");
        }
        let bare = CLOCKS.iter().any(|clock| clock.0 == name && clock.2);
        match self.clock(name, bare)? {
            Some(_) if !arguments.is_empty() => bail!(Type, "{name} takes no arguments"),
            Some(now) => Ok(now.shape),
            None => Ok(Shape::Function(name.clone())),
        }
    }

    #[inline(never)]
    pub(super) fn function(&mut self, function: &ast::Function) -> Result<Term> {
        let parts = self.parts(function)?;
        // A column called `current_date` hides the clock.
        if let (FunctionArguments::None, Some(index)) =
            (&function.args, self.relation.find(None, &parts.name).unwrap_or_default())
        {
            return Ok(self.relation.column(index, self.place));
        }
        let (shape, place, keys) = (self.shape(&parts, function.filter.is_some())?, self.place, self.keys);
        if matches!(shape, Shape::Aggregate { .. }) {
            self.keys = None;
        }
        let operands = self.read_all(&mut parts.arguments.into_iter().chain(function.filter.as_deref()))?;
        self.keys = keys;
        Term::new(shape, operands, place)
    }

    fn call(&mut self, name: &str, arguments: &[Option<&ast::Expr>]) -> Result<Term> {
        self.node(Shape::Function(name.to_owned()), arguments, false)
    }

    /// The expressions that are calls in all but syntax. Every other kind is refused.
    #[inline(never)]
    pub(super) fn special_call(&mut self, expr: &ast::Expr) -> Result<Term> {
        use ast::Expr as E;
        let whole = CeilFloorKind::DateTimeField(DateTimeField::NoDateTime);
        let function = |name: &str, operands| Term::infix(Shape::Function(name.to_owned()), operands);
        match expr {
            E::Ceil { expr, field } if *field == whole => self.call("ceil", &[Some(expr)]),
            E::Floor { expr, field } if *field == whole => self.call("floor", &[Some(expr)]),
            E::Position { expr, r#in } => self.call("position", &[Some(r#in), Some(expr)]),
            E::Extract { field, syntax: _, expr } => {
                let operand = self.read(expr)?;
                function("date_part", vec![self.constant(Expr::text(field.to_string().trim_matches('\''))), operand])
            }
            E::Substring { expr, substring_from, substring_for, special: _, shorthand } => {
                let mut operands = self.read_all(
                    &mut [&**expr]
                        .into_iter()
                        .chain([substring_from, substring_for].into_iter().flatten().map(|bound| &**bound)),
                )?;
                if substring_from.is_none() && substring_for.is_some() {
                    operands.insert(1, self.constant(Expr::integer(1)));
                }
                function(if *shorthand { "substr" } else { "substring" }, operands)
            }
            E::Trim { trim_where, trim_what, expr, trim_characters } => {
                let name = match trim_where {
                    Some(TrimWhereField::Leading) => "ltrim",
                    Some(TrimWhereField::Trailing) => "rtrim",
                    Some(TrimWhereField::Both) | None => "trim",
                };
                let characters = trim_what.as_deref().into_iter().chain(trim_characters.iter().flatten());
                function(name, self.read_all(&mut [&**expr].into_iter().chain(characters))?)
            }
            E::TypedString(ast::TypedString { data_type, value, uses_odbc_syntax: false }) => {
                let text = self.value(value)?;
                Term::infix(Shape::Cast { ty: parse_type(&data_type.to_string())?, lenient: false }, vec![text])
            }
            E::Interval(ast::Interval {
                value,
                leading_field,
                leading_precision: None,
                last_field: None,
                fractional_seconds_precision: None,
            }) => {
                // In `INTERVAL '2' quarters` the parser takes a unit that it does not know for an alias.
                if let (None, E::Value(value)) = (leading_field, &**value)
                    && Expr::number(value.to_string().trim_matches(['\'', ' '])).is_some()
                {
                    bail!(
                        Syntax,
                        "INTERVAL {value} needs a unit that is known here; write it as in INTERVAL '2 decades'"
                    );
                }
                let cast = Shape::Cast { ty: Type::Interval, lenient: false };
                self.node(
                    leading_field.as_ref().map_or(cast, |unit| Shape::Interval(unit.to_string())),
                    &[Some(value)],
                    false,
                )
            }
            _ => Err(self.unsupported(unsupported_name(expr))),
        }
    }
}

/// A name's first word is the keyword at which the error is placed.
fn unsupported_name(expr: &ast::Expr) -> &'static str {
    use ast::Expr as E;
    match expr {
        E::Subquery(_) | E::In { target: InTarget::Subquery(_), .. } => "SELECT inside an expression",
        E::Exists { .. } => "EXISTS",
        E::In { .. } => "IN without a list in parentheses",
        E::AnyOp { .. } | E::Like { .. } | E::ILike { .. } => "ANY",
        E::AllOp { .. } => "ALL after a comparison",
        E::SimilarTo { .. } => "SIMILAR TO",
        E::RLike { .. } => "REGEXP",
        E::AtTimeZone { .. } => "AT TIME ZONE",
        E::Collate { .. } => "COLLATE",
        E::Convert { .. } => "CONVERT",
        E::Cast { .. } => "SAFE_CAST, or CAST with FORMAT,",
        E::Ceil { .. } | E::Floor { .. } => "a second argument of ceil or floor",
        E::Interval(_) => "INTERVAL with a precision or with TO",
        E::Overlay { .. } => "OVERLAY",
        E::GroupingSets(_) => "GROUPING SETS",
        E::Cube(_) => "CUBE",
        E::Rollup(_) => "ROLLUP",
        E::Tuple(_) => LONE_ROW,
        E::Array(_) => "a list value",
        E::Struct { .. } | E::Named { .. } | E::Dictionary(_) => "a struct value",
        E::Map(_) => "MAP",
        E::Lambda(_) => "a lambda",
        E::CompoundFieldAccess { .. } | E::JsonAccess { .. } => "a subscript, a member or a chained call",
        E::IsJson { .. } => "IS JSON",
        E::IsNormalized { .. } => "IS NORMALIZED",
        E::MatchAgainst { .. } => "MATCH AGAINST",
        E::MemberOf(_) => "MEMBER OF",
        E::OuterJoin(_) => "the (+) operator",
        E::Prior(_) => "PRIOR",
        E::Prefixed { .. } | E::TypedString(_) => "a literal with this prefix",
        E::Wildcard(_) | E::QualifiedWildcard(..) => "* inside an expression",
        _ => "this expression",
    }
}
