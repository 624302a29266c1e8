//! One `SELECT`, from its `WHERE` to its `ORDER BY`.

use quern_engine::expr::Expr;
use quern_engine::plan::{Plan, SortKey};
use quern_store::{Field, Result, Value, error, same_name};
use sqlparser::ast::{
    self, Distinct, ExcludeSelectItem, GroupByExpr, OrderByKind, OrderByOptions, OrderBySort, SelectFlavor, SelectItem,
    SelectItemQualifiedWildcardKind, TableWithJoins, WildcardAdditionalOptions,
};
use sqlparser::tokenizer::Location;

use crate::Query;
use crate::bind::Binder;
use crate::parse::Placed;
use crate::read::{Item, Reader, bare};
use crate::relation::{Relation, plain_name};
use crate::source::Source;
use crate::term::{Shape, Term};

/// The most columns of a select list. Each `*` repeats the columns below it, so nested queries could multiply them.
const MAX_COLUMNS: usize = 20_000;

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
            (matches!(distinct, Some(Distinct::On(_))), "DISTINCT ON"),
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
            (!named_window.is_empty(), "WINDOW"),
            (qualify.is_some(), "QUALIFY"),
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
        })
    }

    #[inline(never)]
    pub fn plan(
        &self,
        mut plan: Plan,
        relation: &Relation,
        order_by: Option<&ast::OrderBy>,
        (offset, limit): (u64, Option<u64>),
    ) -> Result<Query> {
        let items = self.items(relation)?;
        let reader = || Reader::new(self.source, relation, &items, self.place);
        if let Some(selection) = self.selection {
            let condition = Binder::over_rows(&relation.fields, "WHERE").condition(&reader().read(selection)?)?;
            plan = Plan::Filter { input: Box::new(plan), condition };
        }

        let keys = self.keys(&mut reader(), relation, &items)?;
        let grouped = self.group_by.is_none_or(|written| !written.is_empty())
            || self.having.is_some()
            || items.iter().any(|item| item.term.has_aggregate());
        let mut late_reader = reader().after_grouping(grouped.then_some(&keys));
        let having = self.having.map(|having| late_reader.read(having)).transpose()?;
        let (mut sort_keys, hidden) = self.order(order_by, &mut late_reader, &items)?;

        let mut binder = match grouped || hidden.iter().any(Term::has_aggregate) {
            true => Binder::over_groups(&relation.fields, keys)?,
            false => Binder::over_rows(&relation.fields, "SELECT"),
        };
        let terms = items.iter().map(|item| &item.term).chain(&hidden);
        let mut exprs = terms.map(|term| binder.bind(term)).collect::<Result<Vec<_>>>()?;
        let having = having.map(|having| binder.condition(&having)).transpose()?;
        if let Some(groups) = binder.groups {
            plan = Plan::Aggregate { input: Box::new(plan), keys: groups.keys, aggregates: groups.aggregates };
        }
        if let Some(condition) = having {
            plan = Plan::Filter { input: Box::new(plan), condition };
        }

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
            let mut reader = Reader::new(self.source, relation, &items, place);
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
        options: &WildcardAdditionalOptions,
        reader: &mut Reader,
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

    fn keys(&self, reader: &mut Reader, relation: &Relation, items: &[Item]) -> Result<Vec<Term>> {
        let mut keys = Vec::new();
        let mut add = |key: Term| {
            if !keys.contains(&key) {
                keys.push(key);
            }
        };
        let Some(written) = self.group_by else {
            // Beside an aggregate a constant is no key, so that an empty table still gives its one row.
            let aggregates = items.iter().any(|item| item.term.has_aggregate());
            let varies =
                |term: &Term| term.contains(&|shape| matches!(shape, Shape::Column { .. })) || term.is_volatile();
            let terms = items.iter().map(|item| &item.term);
            terms.filter(|term| !term.has_aggregate() && (varies(term) || !aggregates)).cloned().for_each(add);
            return Ok(keys);
        };
        for expr in written {
            let is_column = matches!(bare(expr), ast::Expr::Identifier(name) if relation.has(&name.value));
            match (bare(expr), selected(expr, items, "GROUP BY")?) {
                (ast::Expr::Tuple(several), _) => several.iter().try_for_each(|key| reader.read(key).map(&mut add))?,
                (_, Some(index)) if !is_column => add(items[index].term.clone()),
                _ => add(reader.read(expr)?),
            }
        }
        Ok(keys)
    }

    /// The sort keys, and the terms that they need beyond the selected ones.
    fn order(
        &self,
        order_by: Option<&ast::OrderBy>,
        reader: &mut Reader,
        items: &[Item],
    ) -> Result<(Vec<SortKey>, Vec<Term>)> {
        let (mut keys, mut hidden): (Vec<SortKey>, Vec<Term>) = Default::default();
        let Some(ast::OrderBy { kind, interpolate }) = order_by else { return Ok((keys, hidden)) };
        self.source.refuse(&[(interpolate.is_some(), "INTERPOLATE")], self.place)?;
        let mut add = |column, OrderByOptions { sort, nulls_first }: &OrderByOptions| {
            self.source.refuse(&[(matches!(sort, Some(OrderBySort::Using(_))), "USING in ORDER BY")], self.place)?;
            if keys.iter().all(|key| key.column != column) {
                let descending = matches!(sort, Some(OrderBySort::Desc));
                keys.push(SortKey { column, descending, nulls_first: nulls_first.unwrap_or(false) });
            }
            Result::<()>::Ok(())
        };
        let written = match kind {
            OrderByKind::All(options) => {
                (0..items.len()).try_for_each(|column| add(column, options))?;
                &[][..]
            }
            OrderByKind::Expressions(written) => written,
        };
        for ast::OrderByExpr { expr, options, with_fill } in written {
            self.source.refuse(&[(with_fill.is_some(), "WITH FILL")], self.place)?;
            if let Some(column) = selected(expr, items, "ORDER BY")? {
                add(column, options)?;
                continue;
            }
            let term = reader.read(expr)?;
            let known = items.iter().map(|item| &item.term).chain(&hidden).position(|known| *known == term);
            match (&term.shape, known) {
                (Shape::Constant(value, _), _)
                    if matches!(value.as_literal(), Some(Value::Text(_) | Value::Int(_))) =>
                {
                    let error =
                        error!(Syntax, "ORDER BY {term} sorts by a constant; name a column, without single quotes");
                    return Err(error.placed(term.place));
                }
                (_, Some(column)) => add(column, options)?,
                (_, None) if self.distinct => {
                    let error =
                        error!(Unsupported, "with DISTINCT, ORDER BY takes only what is selected, and {term} is not");
                    return Err(error.placed(term.place));
                }
                (_, None) => {
                    add(items.len() + hidden.len(), options)?;
                    hidden.push(term);
                }
            }
        }
        Ok((keys, hidden))
    }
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
                clause == "ORDER BY" && is_named(&items[at]) && matches!(items[at].term.shape, Shape::Column { .. })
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
