//! Constructors for casts, logic and choices. Each folds what is constant.

use quern_store::{Batch, Result, Type, Value, bail};

use super::{Expr, Kind, coerce, kernels};

/// The most nodes that the copies of one operand may add up to.
const MAX_COPIED: usize = 200_000;

impl Expr {
    /// One of `copies` copies. Rewrites that repeat an operand would grow exponentially when nested, so they stop here.
    pub(super) fn copy_for(&self, copies: usize) -> Result<Expr> {
        if copies.saturating_mul(self.size()) > MAX_COPIED {
            bail!(Limit, "the expression grows past {MAX_COPIED} terms; compute its operand in a subquery");
        }
        Ok(self.clone())
    }

    /// A node, or its value if its operands are constant. A constant that fails is kept as it is, since it may lie in
    /// a branch that no row reaches.
    pub(super) fn folded(kind: Kind, ty: Type) -> Expr {
        let expr = Expr { kind, ty };
        let constant = expr.children().iter().all(|child| child.as_literal().is_some()) && !expr.is_volatile();
        match constant.then(|| expr.value()) {
            Some(Ok(value)) => Expr::literal(value, ty),
            _ => expr,
        }
    }

    /// The value of an expression that names no column.
    pub fn value(&self) -> Result<Value> {
        if let Some(value) = self.as_literal() {
            return Ok(value.clone());
        }
        Ok(Value::at(&self.eval(&Batch::new(Vec::new(), 1))?, 0))
    }

    /// A checked conversion, as by `CAST`.
    pub fn cast(self, ty: Type) -> Result<Expr> {
        self.convert(ty, false)
    }

    /// A conversion that gives null where [`Expr::cast`] fails.
    pub fn try_cast(self, ty: Type) -> Result<Expr> {
        self.convert(ty, true)
    }

    fn convert(self, ty: Type, lenient: bool) -> Result<Expr> {
        if self.ty == ty {
            return Ok(self);
        }
        if self.ty == Type::Null {
            return Ok(Expr::null(ty));
        }
        if kernels::cast::kernel(self.ty, ty).is_none() {
            bail!(Type, "{} cannot be cast to {ty}", self.ty);
        }
        Ok(Expr::folded(Kind::Cast { operand: Box::new(self), lenient }, ty))
    }

    /// An implicit cast. A text literal that does not read as the type is an error at once, rows or no rows.
    pub(super) fn adapt(self, ty: Type) -> Result<Expr> {
        let literal = self.as_text().is_some();
        let cast = self.cast(ty)?;
        if literal && cast.as_literal().is_none() {
            cast.value()?;
        }
        Ok(cast)
    }

    /// The expression as a condition. A number is true unless it is zero.
    pub fn condition(self) -> Result<Expr> {
        if kernels::cast::kernel(self.ty, Type::Boolean).is_none() && !matches!(self.ty, Type::Null | Type::Boolean) {
            bail!(Type, "a condition must be boolean, not {}; compare it with something", self.ty);
        }
        self.adapt(Type::Boolean)
    }

    pub fn and(terms: Vec<Expr>) -> Result<Expr> {
        Expr::connect(terms, false)
    }

    pub fn or(terms: Vec<Expr>) -> Result<Expr> {
        Expr::connect(terms, true)
    }

    /// `decisive` is the value of a term that settles the whole: false for AND, true for OR.
    fn connect(terms: Vec<Expr>, decisive: bool) -> Result<Expr> {
        let mut flat = Vec::with_capacity(terms.len());
        let mut settled = false;
        for term in terms {
            let term = term.condition()?;
            match term.kind {
                Kind::Literal(Value::Bool(value)) => settled |= value == decisive,
                Kind::And(inner) if !decisive => flat.extend(inner),
                Kind::Or(inner) if decisive => flat.extend(inner),
                _ => flat.push(term),
            }
        }
        Ok(match flat.len() {
            _ if settled => Expr::boolean(decisive),
            0 => Expr::boolean(!decisive),
            1 => flat.remove(0),
            _ if decisive => {
                Expr::equalities_as_list(&flat).unwrap_or_else(|| Expr::folded(Kind::Or(flat), Type::Boolean))
            }
            _ => Expr::folded(Kind::And(flat), Type::Boolean),
        })
    }

    /// SQL's `NOT`.
    pub fn negate(self) -> Result<Expr> {
        let operand = self.condition()?;
        Ok(match operand.kind {
            Kind::Not(inner) => *inner,
            Kind::Compare(op, left, right) => Expr { kind: Kind::Compare(op.negated(), left, right), ty: operand.ty },
            _ => Expr::folded(Kind::Not(Box::new(operand)), Type::Boolean),
        })
    }

    pub fn is_null(self) -> Expr {
        Expr::folded(Kind::IsNull(Box::new(self)), Type::Boolean)
    }

    /// The result of the first branch whose condition is true.
    pub fn case(branches: Vec<(Expr, Expr)>, otherwise: Expr) -> Result<Expr> {
        let results: Vec<&Expr> = branches.iter().map(|(_, result)| result).chain([&otherwise]).collect();
        let ty = coerce::common_type(&results, "CASE")?;
        let mut otherwise = otherwise.adapt(ty)?;
        let mut kept = Vec::with_capacity(branches.len());
        for (condition, result) in branches {
            let (condition, result) = (condition.condition()?, result.adapt(ty)?);
            match condition.as_literal() {
                Some(Value::Bool(true)) => {
                    otherwise = result;
                    break;
                }
                Some(_) => {}
                None => kept.push((condition, result)),
            }
        }
        Ok(if kept.is_empty() { otherwise } else { Expr { kind: Kind::Case(kept, Box::new(otherwise)), ty } })
    }

    /// The first operand that is not null.
    pub fn coalesce(operands: Vec<Expr>) -> Result<Expr> {
        let (mut operands, ty) = coerce::unify(operands, "coalesce")?;
        operands.retain(|operand| !operand.is_null_literal());
        if let Some(last) = operands.iter().position(|operand| operand.as_literal().is_some()) {
            operands.truncate(last + 1);
        }
        Ok(match operands.len() {
            0 => Expr::null(ty),
            1 => operands.remove(0),
            _ => Expr { kind: Kind::Coalesce(operands), ty },
        })
    }
}
