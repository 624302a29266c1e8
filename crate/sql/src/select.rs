//! One `SELECT`, from its `WHERE` to its `ORDER BY`.

use quern_engine::expr::Expr;
use quern_engine::plan::analytic::{Ordered, first_of_each};
use quern_engine::plan::rewrite::intern;
use quern_engine::plan::{Plan, SortKey};
use quern_store::{Field, Result, Value, error, same_name};
use sqlparser::ast::{
    self, Distinct, ExcludeSelectItem, GroupByExpr, OrderByKind, SelectFlavor, SelectItem,
    SelectItemQualifiedWildcardKind, TableWithJoins, WildcardAdditionalOptions,
};
use sqlparser::tokenizer::Location;

use crate::Query;
use crate::analytic::grouping::{by_sets, number_rows, product};
use crate::analytic::window;
use crate::bind::{Binder, Groups};
use crate::from::Input;
use crate::parse::Placed;
use crate::query::Planner;
use crate::read::{Item, Reader, bare, direction};
use crate::relation::{Relation, plain_name};
use crate::source::Source;
use crate::stage::{Found, Stage};
use crate::term::{Direction, Shape, Term};

/// The most columns of a select list. Each `*` repeats the columns below it, so nested queries could multiply them.
const MAX_COLUMNS: usize = 20_000;

type Sets = Vec<Vec<usize>>;

/// These name the selected columns, and then `hidden`.
struct Ordering {
    keys: Vec<SortKey>,
    distinct_on: Vec<usize>,
    hidden: Vec<Term>,
}

/// The clauses that are supported.
pub struct Select<'a> {
    source: &'a Source<'a>,
    pub place: Location,
    pub from: &'a [TableWithJoins],
    distinct: bool,
    /// `None` for `FROM t` alone.
    projection: Option<&'a [SelectItem]>,
    selection: Option<&'a ast::Expr>,
    /// `None` for `GROUP BY ALL`.
    group_by: Option<&'a [ast::Expr]>,
    having: Option<&'a ast::Expr>,
    windows: &'a [ast::NamedWindowDefinition],
    qualify: Option<&'a ast::Expr>,
    distinct_on: &'a [ast::Expr],
    found: Found<'a>,
}

impl<'a> Select<'a> {
    pub fn everything(source: &'a Source, place: Location) -> Select<'a> {
        Select {
            source,
            place,
            from: &[],
            distinct: false,
            projection: None,
            selection: None,
            group_by: Some(&[]),
            having: None,
            windows: &[],
            qualify: None,
            distinct_on: &[],
            found: Found::default(),
        }
    }

    #[inline(never)]
    pub fn new(source: &'a Source, select: &'a ast::Select) -> Result<Select<'a>> {
        let ast::Select {
            select_token,
            // Hints are comments to DuckDB.
            optimizer_hints: _,
            distinct,
            select_modifiers,
            top,
            top_before_distinct: _,
            projection,
            exclude,
            into,
            from,
            lateral_views,
            prewhere,
            selection,
            connect_by,
            group_by,
            cluster_by,
            distribute_by,
            sort_by,
            having,
            named_window,
            qualify,
            window_before_qualify: _,
            value_table_mode,
            flavor,
        } = select;
        let place = select_token.0.span.start.max(crate::parse::START);
        let (group_by, modifiers) = match group_by {
            GroupByExpr::All(modifiers) => (None, modifiers),
            GroupByExpr::Expressions(keys, modifiers) => (Some(&keys[..]), modifiers),
        };
        let constructs = [
            (select_modifiers.is_some(), "a modifier of SELECT"),
            (top.is_some(), "TOP"),
            (exclude.is_some(), "EXCLUDE away from a *"),
            (into.is_some(), "INTO"),
            (!lateral_views.is_empty(), "LATERAL VIEW"),
            (prewhere.is_some(), "PREWHERE"),
            (!connect_by.is_empty(), "CONNECT BY"),
            (!modifiers.is_empty(), "WITH ROLLUP, WITH CUBE or WITH TOTALS"),
            (!cluster_by.is_empty(), "CLUSTER BY"),
            (!distribute_by.is_empty(), "DISTRIBUTE BY"),
            (!sort_by.is_empty(), "SORT BY"),
            (value_table_mode.is_some(), "AS STRUCT or AS VALUE"),
        ];
        source.refuse(&constructs, place)?;
        Ok(Select {
            source,
            place,
            from,
            distinct: matches!(distinct, Some(Distinct::Distinct)),
            projection: (*flavor != SelectFlavor::FromFirstNoSelect).then_some(projection),
            selection: selection.as_ref(),
            group_by,
            having: having.as_ref(),
            windows: named_window,
            qualify: qualify.as_ref(),
            distinct_on: if let Some(Distinct::On(keys)) = distinct { keys } else { &[] },
            found: Found::default(),
        })
    }

    fn reader<'r>(&'r self, relation: &'r Relation, items: &'r [Item], place: Location) -> Reader<'r, 'a> {
        let mut reader = Reader::new(self.source, relation, items, place).finding(&self.found);
        reader.windows = self.windows;
        reader
    }

    pub async fn plan(
        &self,
        planner: &Planner<'_>,
        input: Input,
        order_by: Option<&'a ast::OrderBy>,
        rows: (u64, Option<u64>),
    ) -> Result<Query> {
        let (Input { mut plan, relation }, found) = (input, &self.found);
        let (items, stage) = (self.items(&relation)?, Stage { planner, relation: &relation, found });
        let reader = || self.reader(&relation, &items, self.place);
        let mut binder = Binder::over_rows(&relation.fields, "WHERE");
        let selection = self.selection.map(|selection| reader().read(selection)).transpose()?;
        plan = stage.filter(plan, &mut binder, selection.as_ref()).await?;

        let (keys, sets) = self.keys(&mut reader(), &relation, &items)?;
        let grouped = self.group_by.is_none_or(|written| !written.is_empty())
            || self.having.is_some()
            || items.iter().any(|item| item.term.has_aggregate());
        let mut late_reader = reader().after_grouping(grouped.then_some(&keys));
        let [having, qualify] =
            [self.having, self.qualify].map(|condition| condition.map(|own| late_reader.read(own)).transpose());
        let (having, qualify) = (having?, qualify?);
        let ordering = self.order(order_by, &mut late_reader, &items)?;

        let outputs = || items.iter().map(|item| &item.term).chain(&ordering.hidden);
        let terms: Vec<&Term> = outputs().chain(&having).chain(&qualify).collect();
        if grouped || terms.iter().any(|term| term.has_aggregate()) {
            (plan, binder) = grouping(&stage, (plan, binder), (keys, sets), &terms).await?;
            plan = stage.filter(plan, &mut binder, having.as_ref()).await?;
        }
        let terms: Vec<&Term> = outputs().chain(&qualify).collect();
        binder.clause = "SELECT";
        plan = stage.join(plan, &mut binder, &terms).await?;
        if terms.iter().any(|term| term.contains(&|shape| matches!(shape, Shape::Window(_)))) {
            plan = window::plan(plan, &mut binder, &terms)?;
            plan = stage.join(plan, &mut binder, &terms).await?;
        } else if qualify.is_some() {
            return Err(error!(Syntax, "QUALIFY needs a window function; use WHERE or HAVING").placed(self.place));
        }
        plan = plan.filter_all(qualify.iter().map(|condition| binder.condition(condition)).collect::<Result<_>>()?);
        let exprs = outputs().map(|term| binder.bind(term)).collect::<Result<Vec<_>>>()?;
        self.finish(plan, exprs, items, ordering, rows)
    }

    /// All that comes after the values have been worked out.
    #[inline(never)]
    fn finish(
        &self,
        mut plan: Plan,
        mut exprs: Vec<Expr>,
        items: Vec<Item>,
        ordering: Ordering,
        (offset, limit): (u64, Option<u64>),
    ) -> Result<Query> {
        let Ordering { keys: mut sort_keys, distinct_on, .. } = ordering;
        for key in &mut sort_keys {
            let comparable = exprs[key.column].clone().comparable();
            if comparable.ty != exprs[key.column].ty {
                key.column = exprs.len();
                exprs.push(comparable);
            }
        }
        let mut columns: Vec<Expr> =
            exprs.iter().enumerate().map(|(index, expr)| Expr::column(index, expr.ty)).collect();
        let fields: Vec<Field> =
            items.into_iter().zip(&exprs).map(|(item, expr)| Field::new(item.name, expr.ty)).collect();
        plan = Plan::Project { input: Box::new(plan), exprs };
        if self.distinct {
            plan = Plan::Aggregate { input: Box::new(plan), keys: columns.clone(), aggregates: Vec::new() };
        }
        if !distinct_on.is_empty() {
            self.source.need_analytics()?;
            let order = sort_keys.iter().filter(|key| !distinct_on.contains(&key.column));
            let order = order.map(|key| Ordered::like(columns[key.column].clone(), *key)).collect();
            plan = first_of_each(plan, distinct_on.iter().map(|&at| columns[at].clone()).collect(), order, 0, Some(1))?;
        }
        if !sort_keys.is_empty() {
            plan = Plan::Sort { input: Box::new(plan), keys: sort_keys, limit: None };
        }
        if offset > 0 || limit.is_some() {
            plan = Plan::Limit { input: Box::new(plan), offset, limit };
        }
        if columns.len() > fields.len() {
            columns.truncate(fields.len());
            plan = Plan::Project { input: Box::new(plan), exprs: columns };
        }
        Ok(Query { plan, fields })
    }

    fn items(&self, relation: &Relation) -> Result<Vec<Item>> {
        let mut items =
            if self.projection.is_none() { as_items(relation, &relation.star, self.place) } else { Vec::new() };
        for item in self.projection.unwrap_or_default() {
            let place = items.last().map_or(self.place, |item| item.term.place);
            let mut reader = self.reader(relation, &items, place);
            match item {
                SelectItem::UnnamedExpr(expr) => {
                    let term = reader.read(expr)?;
                    let name = match expr {
                        ast::Expr::Identifier(alias) if !relation.has(&alias.value) => alias.value.clone(),
                        _ => term.to_string(),
                    };
                    items.push(Item { term, name, aliased: false });
                }
                // The parser does not know this operator.
                SelectItem::ExprWithAlias { alias, .. }
                    if alias.quote_style.is_none() && same_name(&alias.value, "isnull") =>
                {
                    return Err(error!(Unsupported, "ISNULL is not supported; write IS NULL").placed(alias.span.start));
                }
                SelectItem::ExprWithAlias { expr, alias } => {
                    let term = reader.read(expr)?;
                    items.push(Item { term, name: alias.value.clone(), aliased: true });
                }
                SelectItem::Wildcard(options) => items.extend(self.wildcard(None, options, &mut reader, relation)?),
                SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(table), options) => {
                    items.extend(self.wildcard(Some(plain_name(table, "table")?), options, &mut reader, relation)?);
                }
                SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::Expr(_), _) => {
                    return Err(self.source.unsupported(".* after an expression", place));
                }
                SelectItem::ExprWithAliases { .. } => {
                    return Err(self.source.unsupported("AS with several names", place));
                }
            }
            if items.len() > MAX_COLUMNS {
                return Err(error!(Limit, "the query selects over {MAX_COLUMNS} columns").placed(place));
            }
        }
        if items.is_empty() {
            return Err(error!(Syntax, "the query selects no columns").placed(self.place));
        }
        Ok(items)
    }

    fn wildcard(
        &self,
        table: Option<&ast::Ident>,
        options: &'a WildcardAdditionalOptions,
        reader: &mut Reader<'_, 'a>,
        relation: &Relation,
    ) -> Result<Vec<Item>> {
        let WildcardAdditionalOptions {
            wildcard_token,
            opt_ilike,
            opt_exclude,
            opt_except,
            opt_replace,
            opt_rename,
            opt_alias,
        } = options;
        let place = wildcard_token.0.span.start;
        let constructs = [
            (opt_ilike.is_some(), "ILIKE after *"),
            (opt_except.is_some(), "EXCEPT after *"),
            (opt_rename.is_some(), "RENAME"),
            (opt_alias.is_some(), "AS after *"),
        ];
        self.source.refuse(&constructs, place)?;
        if self.from.is_empty() {
            return Err(error!(Syntax, "* needs a FROM clause").placed(place));
        }
        let columns = table.map_or_else(|| Ok(relation.star.clone()), |table| relation.columns_of(table))?;
        let mut items: Vec<Option<Item>> = as_items(relation, &columns, place).into_iter().map(Some).collect();
        // A name stands for all the columns that have it.
        let named = |name: &ast::Ident| {
            let found: Vec<usize> =
                (0..columns.len()).filter(|&at| same_name(&relation.fields[columns[at]].name, &name.value)).collect();
            if found.is_empty() {
                relation.require(table.map(|table| table.value.as_str()), name).map(|_| found)
            } else {
                Ok(found)
            }
        };
        for replacement in opt_replace.iter().flat_map(|replace| &replace.items) {
            let ast::ReplaceSelectElement { expr, column_name, as_keyword: _ } = &**replacement;
            for at in named(column_name)? {
                items[at] = Some(Item { term: reader.read(expr)?, name: column_name.value.clone(), aliased: true });
            }
        }
        let excluded = match opt_exclude {
            None => &[],
            Some(ExcludeSelectItem::Single(name)) => std::slice::from_ref(name),
            Some(ExcludeSelectItem::Multiple(names)) => &names[..],
        };
        for name in excluded {
            match &name.0[..] {
                [ast::ObjectNamePart::Identifier(table), ast::ObjectNamePart::Identifier(name)] => {
                    let column = relation.require(Some(&table.value), name)?;
                    columns
                        .iter()
                        .zip(&mut items)
                        .filter(|(own, _)| **own == column)
                        .for_each(|(_, item)| *item = None);
                }
                _ => named(plain_name(name, "column")?)?.into_iter().for_each(|at| items[at] = None),
            }
        }
        Ok(items.into_iter().flatten().collect())
    }

    /// The keys and, if there are grouping sets, the positions of each one's.
    fn keys(
        &self,
        reader: &mut Reader<'_, 'a>,
        relation: &Relation,
        items: &[Item],
    ) -> Result<(Vec<Term>, Option<Sets>)> {
        let mut keys = Vec::new();
        let Some(written) = self.group_by else {
            // Beside an aggregate a constant is no key, so that an empty table still gives its one row.
            let aggregates = items.iter().any(|item| item.term.has_aggregate());
            let is_input = |shape: &Shape| matches!(shape, Shape::Column { .. } | Shape::Subquery { .. });
            let varies = |term: &Term| term.contains(&is_input) || term.is_volatile();
            let is_late = |term: &Term| term.contains(&|shape| matches!(shape, Shape::Aggregate(_) | Shape::Window(_)));
            for term in
                items.iter().map(|item| &item.term).filter(|term| !is_late(term) && (varies(term) || !aggregates))
            {
                intern(&mut keys, term.clone());
            }
            return Ok((keys, None));
        };
        let mut add = |expr: &'a ast::Expr| {
            let is_column = matches!(bare(expr), ast::Expr::Identifier(name) if relation.has(&name.value));
            let terms = match (bare(expr), selected(expr, items, "GROUP BY")?) {
                (ast::Expr::Tuple(several), _) => reader.read_all(&mut several.iter())?,
                (_, Some(index)) if !is_column => vec![items[index].term.clone()],
                _ => vec![reader.read(expr)?],
            };
            Ok(terms.into_iter().map(|term| intern(&mut keys, term)).collect())
        };
        let has_sets = |expr| matches!(expr, &ast::Expr::Rollup(_) | &ast::Expr::Cube(_) | &ast::Expr::GroupingSets(_));
        let sets = match written.iter().any(has_sets) {
            true => Some(self.source.need_analytics().and_then(|()| product(written, &mut add)).placed(self.place)?),
            false => written.iter().try_for_each(|expr| add(expr).map(drop)).map(|()| None)?,
        };
        Ok((keys, sets))
    }

    fn order(
        &self,
        order_by: Option<&'a ast::OrderBy>,
        reader: &mut Reader<'_, 'a>,
        items: &[Item],
    ) -> Result<Ordering> {
        let (mut keys, mut hidden): (Vec<SortKey>, Vec<Term>) = Default::default();
        let mut column = |expr: &'a ast::Expr, clause: &str| {
            if let Some(column) = selected(expr, items, clause)? {
                return Ok(column);
            }
            let term = reader.read(expr)?;
            let error = match (&term.shape, items.iter().position(|item| item.term == term)) {
                (Shape::Constant(value, _), _)
                    if matches!(value.as_literal(), Some(Value::Text(_) | Value::Int(_))) =>
                {
                    error!(Syntax, "{clause} {term} sorts by a constant; name a column, without single quotes")
                }
                (_, Some(column)) => return Ok(column),
                _ if self.distinct => {
                    error!(Unsupported, "with DISTINCT, ORDER BY takes only what is selected, and {term} is not")
                }
                _ => return Ok(items.len() + intern(&mut hidden, term)),
            };
            Err(error.placed(term.place))
        };
        let distinct_on = self.distinct_on.iter().map(|expr| column(expr, "DISTINCT ON")).collect::<Result<_>>()?;
        let mut add = |column, options| {
            let Direction { descending, nulls_first } = direction(options, self.source, self.place)?;
            if keys.iter().all(|key| key.column != column) {
                keys.push(SortKey { column, descending, nulls_first });
            }
            Result::<()>::Ok(())
        };
        self.source.refuse(&[(order_by.is_some_and(|own| own.interpolate.is_some()), "INTERPOLATE")], self.place)?;
        match order_by.map(|own| &own.kind) {
            None => {}
            Some(OrderByKind::All(options)) => (0..items.len()).try_for_each(|column| add(column, options))?,
            Some(OrderByKind::Expressions(written)) => {
                for ast::OrderByExpr { expr, options, with_fill } in written {
                    self.source.refuse(&[(with_fill.is_some(), "WITH FILL")], self.place)?;
                    add(column(expr, "ORDER BY")?, options)?;
                }
            }
        }
        Ok(Ordering { keys, distinct_on, hidden })
    }
}

/// Groups the rows, with all the aggregates of `terms`.
async fn grouping<'b>(
    stage: &Stage<'_, '_>,
    (mut plan, mut binder): (Plan, Binder<'b>),
    (keys, mut sets): (Vec<Term>, Option<Sets>),
    terms: &[&Term],
) -> Result<(Plan, Binder<'b>)> {
    let calls: Vec<&Term> =
        terms.iter().flat_map(|term| term.outermost(&|part| matches!(part.shape, Shape::Aggregate(_)))).collect();
    if calls.iter().any(|term| matches!(&term.shape, Shape::Aggregate(call) if !call.is_plain())) {
        plan = number_rows(plan, &mut binder, &calls)?;
    }
    let operands: Vec<&Term> = keys.iter().chain(calls.iter().flat_map(|call| &call.operands)).collect();
    plan = stage.join(plan, &mut binder, &operands).await?;
    if terms.iter().any(|term| term.contains(&|shape| *shape == Shape::Grouping)) {
        sets.get_or_insert_with(|| vec![(0..keys.len()).collect()]);
    }
    let mut binder = binder.into_groups(keys, &calls, sets.is_some())?;
    let plan = match (sets, &binder.groups) {
        (None, Some(Groups { keys, aggregates, .. })) => {
            Plan::Aggregate { input: Box::new(plan), keys: keys.clone(), aggregates: aggregates.clone() }
        }
        (sets, _) => by_sets(plan, &mut binder, &sets.unwrap_or_default(), terms)?,
    };
    Ok((plan, binder))
}

fn as_items(relation: &Relation, columns: &[usize], place: Location) -> Vec<Item> {
    let item = |&column: &usize| Item {
        term: relation.column(column, place),
        name: relation.fields[column].name.clone(),
        aliased: false,
    };
    columns.iter().map(item).collect()
}

/// The selected column that an ordinal or a bare alias stands for.
fn selected(expr: &ast::Expr, items: &[Item], clause: &str) -> Result<Option<usize>> {
    match bare(expr) {
        ast::Expr::Identifier(name) => {
            let is_named = |item: &Item| same_name(&item.name, &name.value);
            // Among the columns of several tables, one that is selected needs no table's name.
            let mut plain = (0..items.len()).filter(|&at| {
                clause != "GROUP BY" && is_named(&items[at]) && matches!(items[at].term.shape, Shape::Column { .. })
            });
            let only = plain.next().filter(|&first| plain.all(|other| items[other].term == items[first].term));
            Ok(items.iter().rposition(|item| item.aliased && is_named(item)).or(only))
        }
        ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(digits, _), span }) => {
            match digits.parse::<usize>() {
                Ok(ordinal) if (1..=items.len()).contains(&ordinal) => Ok(Some(ordinal - 1)),
                _ => Err(error!(Syntax, "{clause} {digits} is not one of the columns 1 to {}", items.len())
                    .placed(span.start)),
            }
        }
        _ => Ok(None),
    }
}
