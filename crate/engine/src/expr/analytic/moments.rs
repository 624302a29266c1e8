//! The sums from which variances, correlations and regressions follow.

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float64Type};
use arrow_array::{Array, ArrayRef};
use quern_store::strings::Strings;
use quern_store::{Physical, Result, Type, double_from_key};

use super::packing::halves;
use crate::expr::kernels::{Args, nulls_of};
use crate::expr::{Expr, Function};

/// Values are summed as their distances from the first, so that what they all share does not drown how they differ.
#[derive(Clone, Copy, Default)]
pub struct Moments {
    count: f64,
    /// Each of these has y's and then x's.
    origin: [f64; 2],
    sums: [f64; 2],
    squares: [f64; 2],
    products: f64,
}

impl Moments {
    pub const BYTES: usize = 64;

    #[inline(always)]
    pub fn add(&mut self, values: [f64; 2]) {
        if self.count == 0.0 {
            self.origin = values;
        }
        let [y, x] = [values[0] - self.origin[0], values[1] - self.origin[1]];
        self.count += 1.0;
        self.sums = [self.sums[0] + y, self.sums[1] + x];
        self.squares = [self.squares[0] + y * y, self.squares[1] + x * x];
        self.products += y * x;
    }

    pub fn merged(self, other: Moments) -> Moments {
        if self.count == 0.0 || other.count == 0.0 {
            return if self.count == 0.0 { other } else { self };
        }
        let (count, gap) = (other.count, [0, 1].map(|at| other.origin[at] - self.origin[at]));
        let crossed = |a: usize, b: usize| gap[a] * other.sums[b] + gap[b] * other.sums[a] + count * gap[a] * gap[b];
        Moments {
            count: self.count + count,
            origin: self.origin,
            sums: [0, 1].map(|at| self.sums[at] + other.sums[at] + count * gap[at]),
            squares: [0, 1].map(|at| self.squares[at] + other.squares[at] + crossed(at, at)),
            products: self.products + other.products + crossed(0, 1),
        }
    }

    /// Reads the rows of an array of doubles, of pairs of them, or of [`Moments::to_bytes`].
    pub fn reader(array: &dyn Array) -> Source<'_> {
        match Physical::of(array) {
            Physical::Float => Source::Values(array.as_primitive::<Float64Type>().values()),
            Physical::Wide => Source::Pairs(array.as_primitive::<Decimal128Type>().values()),
            _ => Source::Partials(Strings::of(array)),
        }
    }

    pub fn to_bytes(self) -> [u8; Moments::BYTES] {
        let Moments { count, origin, sums, squares, products } = self;
        bytemuck::cast([[count, products], origin, sums, squares])
    }

    fn from_bytes(bytes: &[u8]) -> Moments {
        let [[count, products], origin, sums, squares] = bytemuck::try_pod_read_unaligned(bytes).unwrap_or_default();
        Moments { count, origin, sums, squares, products }
    }

    fn statistic(self, name: &str) -> Option<f64> {
        let Moments { count, origin, sums, squares, products } = self;
        let [mean_y, mean_x] = [0, 1].map(|at| origin[at] + sums[at] / count);
        let [yy, xx] =
            [0, 1].map(|at| squares[at] - sums[at] * sums[at] / count).map(|sum| if sum < 0.0 { 0.0 } else { sum });
        let (xy, fewer) = (products - sums[0] * sums[1] / count, Some(count - 1.0).filter(|&fewer| fewer > 0.0));
        let (correlation, varies) = (xy / (xx.sqrt() * yy.sqrt()), Some(()).filter(|()| xx != 0.0));
        (count > 0.0).then_some(())?;
        Some(match name {
            "var_samp" => yy / fewer?,
            "var_pop" => yy / count,
            "stddev_samp" => (yy / fewer?).sqrt(),
            "stddev_pop" => (yy / count).sqrt(),
            "covar_samp" => xy / fewer?,
            "covar_pop" => xy / count,
            "corr" => correlation,
            "regr_slope" => xy / xx,
            "regr_intercept" => varies.map(|()| mean_y - xy / xx * mean_x)?,
            "regr_r2" => varies.map(|()| if yy == 0.0 { 1.0 } else { correlation * correlation })?,
            "regr_avgx" => mean_x,
            "regr_avgy" => mean_y,
            "regr_sxx" => xx,
            "regr_syy" => yy,
            _ => xy,
        })
    }
}

#[derive(Clone, Copy)]
pub enum Source<'a> {
    Values(&'a [f64]),
    Pairs(&'a [i128]),
    Partials(Strings<'a>),
}

impl Source<'_> {
    #[inline(always)]
    pub fn add_to(self, moments: &mut Moments, row: usize) {
        match self {
            Source::Values(values) => moments.add([values[row], 0.0]),
            Source::Pairs(pairs) => moments.add(halves(pairs[row]).map(double_from_key)),
            Source::Partials(partials) => *moments = moments.merged(Moments::from_bytes(partials.get(row))),
        }
    }
}

/// `name` is that of an aggregate function.
pub fn statistic(name: &'static str, moments: Expr) -> Expr {
    fn kernel(args: &Args) -> Result<ArrayRef> {
        let (all, name) = (args.values[0].slices(), args.name());
        let values: Vec<_> = (0..args.rows).map(|row| Moments::from_bytes(all.at(row)).statistic(name)).collect();
        let nulls = nulls_of(values.iter().map(Option::is_some).collect());
        args.with_nulls(nulls).numbers(values.into_iter().map(Option::unwrap_or_default).collect::<Vec<_>>())
    }
    Function::new(name, kernel).on(vec![moments], Type::Double)
}
