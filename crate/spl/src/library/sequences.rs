//! Functions of any sequence.

use std::rc::Rc;

use quern_engine::expr::Comparison;
use quern_store::{Result, bail};

use super::function;
use crate::cursor::first_where;
use crate::rows::{self, Fields, Grouping, Groups, Pass, SortKeys, Totals, first_distinct};
use crate::run::{Function, Invocation, Loop};
use crate::scalar::Operator;
use crate::syntax::{Kind, Node};
use crate::value::{Column, Ids, KeyMap, NONE, Seq, Val, check_length, compare, equal, print};

pub const ALL: &[Function] = &[
    function!(Nothing, "to", "a,b", "s", "1 to `a`, or `a` to `b`. With `@s`, `b` integers from `a`.", count_to),
    function!(Sequence, "len", "", "", "The number of members.", len),
    function!(
        Sequence,
        "m",
        "a:b",
        "",
        "A member, or those from `a` to `b`. Negative positions count from the end, and others out of range give null.",
        member
    ),
    function!(
        Sequence,
        "to",
        "a,b",
        "",
        "The first `a` members, the last `-a`, or those from `a` to `b` or the end.",
        stretch
    ),
    function!(Sequence, "rvs", "", "", "The members in reverse.", reversed),
    function!(Sequence | Record, "", "x,…", "", "`x` for each member. An integer `n` stands for `to(n)`.", map),
    function!(Sequence | Record, "run", "x,…", "", "Evaluates each `x` for each member, and gives `A`.", run),
    function!(
        Sequence,
        "insert",
        "k,v:F,…",
        "",
        "Puts `v` before position `k`, or at the end if that is 0. A table gets a record of the values.",
        insert
    ),
    function!(Sequence, "modify", "k,v:F,…", "", "Replaces the member at `k`, or fields of a table's record.", modify),
    function!(
        Sequence,
        "delete",
        "k",
        "",
        "Removes the member at a position, or those at several, or some records.",
        delete
    ),
    function!(
        Sequence,
        "select",
        "x|x:v,…",
        "1zbm",
        "The members for which `x` is true, or equals `v`. `@1`: the first; `@z`: backwards; `@b`: by binary search.",
        select
    ),
    function!(Sequence, "pselect", "x|x:v,…", "azb", "The first such position. `@a`: all; `@z`: the last.", select),
    function!(
        Sequence,
        "pos",
        "v,k",
        "zabs",
        "The first position of `v` from `k` on. `@z`: the last; `@a`: all; `@b`: by binary search; `@s`: or minus where it would be.",
        position
    ),
    function!(Sequence, "contain", "v,…", "b", "Whether every `v` is a member.", contains),
    function!(Sequence, "pseg", "v", "", "How many members of a sorted sequence are at most `v`.", segment_of),
    function!(Sequence, "sum", "x", "", "The sum of the values that are not null.", aggregate),
    function!(Sequence, "avg", "x", "", "Their mean.", aggregate),
    function!(Sequence, "min", "x", "", "The least of them.", aggregate),
    function!(Sequence, "max", "x", "", "The greatest of them.", aggregate),
    function!(Sequence, "median", "x", "", "The middle one, or the mean of the middle two.", aggregate),
    function!(Sequence, "count", "x", "", "How many values are neither null nor false.", aggregate),
    function!(Sequence, "icount", "x", "", "How many of those are distinct.", aggregate),
    function!(Sequence, "minp", "x", "a", "The first member with the least `x`, or with `@a` all.", aggregate),
    function!(Sequence, "maxp", "x", "a", "The same for the greatest.", aggregate),
    function!(Sequence, "pmin", "x", "a", "The position of `minp`.", aggregate),
    function!(Sequence, "pmax", "x", "a", "The position of `maxp`.", aggregate),
    function!(
        Sequence,
        "top",
        "n,x|n;x:d,…",
        "1",
        "The `n` least values of `x`, or after `;` the members with them. A negative `n` gives the greatest.",
        aggregate
    ),
    function!(Sequence, "ptop", "n,x", "1", "Their positions.", aggregate),
    function!(Sequence, "iterate", "x,a", "", "Folds the members, with `~~` starting at `a`.", aggregate),
    function!(
        Sequence,
        "sort",
        "x:d,…",
        "z0m",
        "In stable order. `-x` and `x:-1` descend. `@z`: reversed; `@0`: nulls last.",
        sort
    ),
    function!(Sequence, "psort", "x:d,…", "z0", "The members' positions in that order.", sort),
    function!(
        Sequence,
        "id",
        "x",
        "ou",
        "The distinct values, sorted. `@o`: without adjacent repeats; `@u`: as they come.",
        distinct
    ),
    function!(
        Sequence,
        "group",
        "x:F,…;y:G,…",
        "oinu01p",
        "Groups by key, or after `;` a record for each. `@o`: of neighbours; `@i`: starting where `x` is true; `@n`: by number; `@0`: without the null key; `@1`: first members; `@p`: positions.",
        group
    ),
    function!(
        Sequence,
        "align",
        "B:y,x",
        "a",
        "For each member of `B`, or its `y`, the first member whose `x` equals it. `@a`: all of them.",
        align
    ),
    function!(Sequence, "conj", "x", "", "The values joined as by `|`.", fold),
    function!(Sequence, "union", "x", "", "The same by `&`.", fold),
    function!(Sequence, "isect", "x", "", "The same by `^`.", fold),
    function!(Sequence, "diff", "x", "", "The same by `\\`.", fold),
    function!(
        Sequence,
        "merge",
        "x:d,…",
        "uid",
        "Merges sorted sequences. `@u`, `@i` and `@d` give their union, intersection and difference.",
        merge
    ),
    function!(
        Sequence,
        "concat",
        "d",
        "cq",
        "The members as one string, with `d` between. `@c`: with commas; `@q`: with strings in quotes.",
        concat
    ),
];

/// A way through the receiver's members.
pub fn pass_of(call: &Invocation) -> (Pass, Loop) {
    let pass = Pass::new(call.scope);
    let members = pass.over(&call.receiver.seq().cloned().unwrap_or_else(|_| Seq::new(call.receiver.members())));
    (pass, members)
}

/// Several expressions as one, whose value is that of the last.
pub fn steps_of(call: &Invocation) -> Result<Rc<Node>> {
    let mut nodes = call.nodes(0)?;
    Ok(if nodes.len() > 1 { Node::new(Kind::Steps(nodes)) } else { nodes.pop().unwrap_or_else(Node::member) })
}

/// `x`, or `x1==v1 && …`.
pub fn condition_of(call: &Invocation) -> Result<Rc<Node>> {
    let term = |item: &crate::syntax::Item| match &item[..] {
        [Some(x), Some(v)] => {
            Ok(Node::new(Kind::Binary(Operator::Compare(Comparison::Eq), x.node.clone(), v.node.clone())))
        }
        _ => Err(call.misuse()),
    };
    match call.section(0) {
        [] => Ok(Node::member()),
        [first, ..] if first.len() == 1 => call.node(0, 0),
        items => Ok(Node::new(Kind::Connect(false, items.iter().map(term).collect::<Result<_>>()?))),
    }
}

fn integers(first: i64, last: i64) -> Result<Column> {
    Ok(Column::Count {
        start: first,
        step: if first > last { -1 } else { 1 },
        len: check_length(first.abs_diff(last).saturating_add(1))?,
    })
}

async fn count_to(call: &Invocation<'_>) -> Result<Val> {
    Ok(match (call.value(0).await?, call.optional(1).await?) {
        (Val::Null, _) | (_, Some(Val::Null)) => return Ok(Val::Null),
        (count, None) => Column::count(1, check_length(count.int()?.max(0) as u64)?),
        (first, Some(count)) if call.has('s') => match count.int()? {
            0 => Column::default(),
            count => integers(first.int()?, Operator::Add.apply(&first, &Val::Int(count - count.signum()))?.int()?)?,
        },
        (first, Some(last)) => integers(first.int()?, last.int()?)?,
    }
    .into())
}

async fn len(call: &Invocation<'_>) -> Result<Val> {
    Ok(Val::count(call.seq().len()))
}

async fn member(call: &Invocation<'_>) -> Result<Val> {
    let (members, first, last) = (call.seq().members(), call.optional(0).await?, call.part(0, 0, 1).await?);
    let len = members.len() as i64;
    let place =
        |position: &Val| position.int().map(|position| if position < 0 { len + position } else { position - 1 });
    let inside =
        |position: Val| place(&position).map(|place| if (0..len).contains(&place) { place as u32 } else { NONE });
    match first {
        _ if call.section(0).first().is_some_and(|item| item.len() == 2) => {
            let (first, last) = (first.as_ref().map_or(Ok(0), place)?, last.as_ref().map_or(Ok(len), place)?);
            let end = (last + 1).clamp(0, len) as usize;
            Ok(members.slice((first.max(0) as usize).min(end), end).into())
        }
        Some(Val::Seq(positions)) => {
            members.take(&positions.members().iter().map(inside).collect::<Result<_>>()?).map(Val::from)
        }
        Some(position) => Ok(call.seq().get(inside(position)? as usize)),
        None => Err(call.misuse()),
    }
}

async fn stretch(call: &Invocation<'_>) -> Result<Val> {
    let (members, first, last) = (call.seq().members(), call.optional(0).await?, call.optional(1).await?);
    let (len, first) = (members.len() as i64, first.as_ref().map(Val::int).transpose()?);
    let (first, last, may_reverse) = match (first, call.section(0).len()) {
        (Some(count @ ..0), 1) => (len.saturating_add(count) + 1, len, false),
        (Some(count), 1) => (1, count, false),
        _ => (first.unwrap_or(1), last.as_ref().map_or(Ok(len), Val::int)?, last.is_some()),
    };
    let is_reversed = may_reverse && first > last;
    let (low, high) = if is_reversed { (last, first) } else { (first, last) };
    let places = Ids::between((low.clamp(1, len + 1) - 1) as usize, high.clamp(0, len) as usize);
    members.take(&if is_reversed { places.iter().rev().collect() } else { places }).map(Val::from)
}

async fn reversed(call: &Invocation<'_>) -> Result<Val> {
    call.runtime().make_room(call.seq().len())?;
    call.seq().members().take(&Ids::first(call.seq().len()).iter().rev().collect()).map(Val::from)
}

async fn map(call: &Invocation<'_>) -> Result<Val> {
    let (pass, members) = pass_of(call);
    let values = pass.values(&members, &*steps_of(call)?).await?;
    Ok(if let Val::Record(_) = call.receiver { values.get(0) } else { values.into() })
}

async fn run(call: &Invocation<'_>) -> Result<Val> {
    let (pass, members) = pass_of(call);
    pass.run(&members, &steps_of(call)?).await.and_then(|()| call.itself())
}

/// The fields of a table that the values after the position are for, with those values.
async fn field_values(call: &Invocation<'_>, table: &Rc<crate::value::Table>) -> Result<Vec<(usize, Val)>> {
    let (mut values, mut next) = (Vec::new(), 0);
    call.runtime().watch_table(table);
    for (item, listed) in call.section(0).iter().enumerate().skip(1) {
        let field = match listed.get(1).and_then(Option::as_ref) {
            Some(name) => crate::files::place_of(name, &table.names())?,
            None => table.numbered(next as i64 + 1)?,
        };
        values.extend(call.optional(item).await?.map(|value| (field, value)));
        next = field + 1;
    }
    Ok(values)
}

/// The one value after the position.
async fn only_value(call: &Invocation<'_>) -> Result<Val> {
    if call.call.arguments.all().count() > 2 {
        bail!(Argument, "only a table sequence takes several values, or fields");
    }
    call.runtime().watch_sequence(call.seq());
    call.value(1).await
}

async fn insert(call: &Invocation<'_>) -> Result<Val> {
    let (seq, position, table) =
        (call.seq(), call.value(0).await?, call.seq().view().table().filter(|_| call.seq().is_table()));
    let added = match table {
        Some(table) => {
            let mut values = vec![Val::Null; table.names().len()];
            field_values(call, &table).await?.into_iter().for_each(|(field, value)| values[field] = value);
            Column::Records(table.clone(), Ids::Range { start: table.push(values)? as usize, len: 1 })
        }
        None => match only_value(call).await? {
            Val::Seq(members) => members.members(),
            member => vec![member].into(),
        },
    };
    call.runtime().make_room(added.len())?;
    let at = if position.int()? == 0 { seq.len() } else { Seq::place_among(&position, seq.len() + 1)? };
    seq.insert(at, &added).and_then(|()| call.itself())
}

async fn modify(call: &Invocation<'_>) -> Result<Val> {
    let (seq, position) = (call.seq(), call.value(0).await?);
    match seq.get(seq.place(&position)?) {
        Val::Record(record) if seq.is_table() => field_values(call, &record.table)
            .await?
            .into_iter()
            .try_for_each(|(field, value)| record.set(field, value))?,
        _ => {
            let value = only_value(call).await?;
            seq.set(seq.place(&position)?, value)
        }
    }
    call.itself()
}

async fn delete(call: &Invocation<'_>) -> Result<Val> {
    let (seq, which) = (call.seq(), call.value(0).await?);
    if which.is_number() {
        seq.remove(seq.place(&which)?);
    } else if which.first_record().is_some() {
        let mut gone = KeyMap::default();
        gone.add(&[which.members()])?;
        let kept =
            gone.find(&[seq.members()])?.into_iter().zip(0..).filter(|(found, _)| *found == NONE).map(|(_, at)| at);
        seq.replace(seq.members().take(&kept.collect())?);
    } else {
        let gone = which.members().iter().map(|position| Ok(seq.place(&position)? as u32)).collect::<Result<Ids>>()?;
        seq.replace(seq.members().take(&gone.complement(seq.len()))?);
    }
    call.itself()
}

/// The members at which each `x` equals its `v`, if they are in the order of those. A lone `x` is to be zero.
async fn halve(call: &Invocation<'_>, pass: &Pass, members: &Loop) -> Result<Ids> {
    let mut sought = Vec::new();
    for item in 0..call.section(0).len() {
        sought.push((call.node(0, item)?, call.part(0, item, 1).await?));
    }
    let (inner, mut ends) = (pass.scope.inside(members.clone()), [0; 2]);
    for (end, is_upper) in ends.iter_mut().zip([false, true]) {
        let mut high = members.seq.len();
        while *end < high {
            let (middle, mut order) = (end.midpoint(high), std::cmp::Ordering::Equal);
            inner.current()?.at.set(middle);
            for (node, value) in &sought {
                if order.is_eq() {
                    let own = inner.eval(node).await?;
                    if let (Val::Bool(_), None) = (&own, value) {
                        return pass.select(members, node).await;
                    }
                    order = compare(&own, value.as_ref().unwrap_or(&Val::Int(0)))?;
                }
            }
            if order.is_lt() || is_upper && order.is_eq() { *end = middle + 1 } else { high = middle }
        }
    }
    Ok(Ids::between(ends[0], ends[1]))
}

async fn select(call: &Invocation<'_>) -> Result<Val> {
    let ((pass, members), condition, gives_positions) = (pass_of(call), condition_of(call)?, call.name() == "pselect");
    let (is_one, len) = (if gives_positions { !call.has('a') } else { call.has('1') }, members.seq.len());
    let in_turn = |at: usize| if call.has('z') { len - 1 - at } else { at };
    let mut found = Vec::new();
    let mut note = |at: usize, value: Val| {
        found.extend(value.is_true().then_some(at as u32));
        !is_one || found.is_empty()
    };
    // The first match is often near, and a condition with effects or errors must see no member past it.
    let by_member = match () {
        _ if call.has('b') => 0,
        _ if call.has('z') && condition.has_effects
            || is_one && !condition.is_plain
            || is_one && condition.has_effects =>
        {
            len
        }
        _ => {
            if is_one {
                len.min(4096)
            } else {
                0
            }
        }
    };
    pass.each(&members, (0..by_member).map(in_turn), &condition, &mut note).await?;
    let mut found = Ids::from(found);
    if by_member < len && found.len() == 0 {
        found = match if call.has('b') {
            halve(call, &pass, &members).await
        } else {
            pass.select(&members, &condition).await
        } {
            Err(error) if is_one && !call.has('b') && error.code() != quern_store::Code::Aborted => {
                let mut first = Vec::new();
                pass.each(&members, (0..len).map(in_turn), &condition, |at, value| {
                    !value.is_true() || first.push_mut(at as u32) == &NONE
                })
                .await?;
                first.into()
            }
            all if call.has('z') => all?.iter().rev().collect(),
            all => all?,
        };
    }
    let results = if gives_positions { Column::positions(&found)? } else { call.seq().members().take(&found)? };
    Ok(if is_one { results.iter().next().unwrap_or_default() } else { results.into() })
}

/// How many members of a sorted sequence are less than a value, or with `or_equal` not more.
fn rank(seq: &Seq, value: &Val, or_equal: bool) -> Result<usize> {
    first_where(seq.len(), |at| {
        compare(&seq.get(at), value).map(|order| if or_equal { order.is_gt() } else { order.is_ge() })
    })
}

/// The place of a value, or where it would be.
fn search(call: &Invocation, value: &Val) -> Result<Result<usize, usize>> {
    if !call.has('b') && !call.has('s') {
        return Ok(call.seq().search(&[], std::slice::from_ref(value))?.ok_or(0));
    }
    let at = rank(call.seq(), value, false)?;
    Ok(if at < call.seq().len() && equal(&call.seq().get(at), value)? { Ok(at) } else { Err(at) })
}

async fn position(call: &Invocation<'_>) -> Result<Val> {
    let (seq, value, from) = (call.seq(), call.value(0).await?, call.optional(1).await?);
    if let Val::Seq(values) = &value {
        let places = values
            .members()
            .iter()
            .map(|value| Ok(search(call, &value)?.ok().map(|at| at as u32)))
            .collect::<Result<Option<Ids>>>()?;
        return places.map_or(Ok(Val::Null), |places| Column::positions(&places).map(Val::from));
    } else if from.is_none() && !call.has('a') && !call.has('z') {
        return Ok(match search(call, &value)? {
            Err(at) if call.has('s') => Val::Int(-1 - at as i64),
            found => Val::position(found.ok()),
        });
    }
    let (from, mut found) = (from.map(|from| from.size()).transpose()?, Vec::new());
    let places = if call.has('z') {
        0..from.unwrap_or(usize::MAX).min(seq.len())
    } else {
        from.unwrap_or(1).saturating_sub(1)..seq.len()
    };
    for step in 0..places.len() {
        let at = if call.has('z') { places.end - 1 - step } else { places.start + step };
        if equal(&seq.get(at), &value)? {
            found.push(Val::position(Some(at)));
            if !call.has('a') {
                break;
            }
        }
    }
    Ok(if call.has('a') { Val::list(found) } else { found.pop().unwrap_or_default() })
}

async fn contains(call: &Invocation<'_>) -> Result<Val> {
    call.node(0, 0)?;
    call.values_from(0)
        .await?
        .iter()
        .try_fold(true, |all, value| Ok(all && search(call, value)?.is_ok()))
        .map(Val::Bool)
}

async fn segment_of(call: &Invocation<'_>) -> Result<Val> {
    rank(call.seq(), &call.value(0).await?, true).map(Val::count)
}

async fn aggregate(call: &Invocation<'_>) -> Result<Val> {
    Totals::of_sequence(call.scope, call.seq(), call.call).await
}

async fn sort(call: &Invocation<'_>) -> Result<Val> {
    let (pass, members) = pass_of(call);
    let order = SortKeys::of(call.section(0))?.with(call.has('z'), call.has('0')).order(&pass, &members).await?;
    if call.name() == "psort" { Column::positions(&order) } else { call.seq().members().take(&order) }.map(Val::from)
}

async fn distinct(call: &Invocation<'_>) -> Result<Val> {
    let (pass, members) = pass_of(call);
    let values = pass.values(&members, &call.node_or_member(0)).await?;
    values
        .take(&first_distinct(call.runtime(), std::slice::from_ref(&values), Grouping::of(call)?).await?)
        .map(Val::from)
}

/// The keys of a `group`, which default to the members themselves.
pub fn keys_of(call: &Invocation) -> Result<Fields> {
    Fields::of(call.section(0))
        .map(|keys| if keys.nodes.is_empty() && call.sections() == 1 { Fields::of_member() } else { keys })
}

async fn group(call: &Invocation<'_>) -> Result<Val> {
    let ((pass, members), keys, all) = (pass_of(call), keys_of(call)?, call.seq().members());
    let (groups, values) = Groups::by(&pass, &members, &keys.nodes, Grouping::of(call)?, call.has('0')).await?;
    let all = if call.has('p') { Column::count(1, all.len()) } else { all };
    Ok(match call.sections() {
        1 if call.has('1') => all.take(&groups.firsts())?.into(),
        1 => groups.sequences(&all)?.into(),
        _ if call.has('1') || call.has('p') => {
            bail!(Argument, "@1 and @p give no records, so they take no second section")
        }
        _ if all.len() == 0 => Val::Null,
        _ => Val::Seq(Seq::table(
            groups.records(&Pass::new(call.scope), &all, (&keys, values), &Fields::of(call.section(1))?, false).await?,
        )),
    })
}

async fn align(call: &Invocation<'_>) -> Result<Val> {
    let (pass, members) = pass_of(call);
    let mut base = match call.value(0).await? {
        Val::Int(count) => Column::count(1, check_length(16 * count.max(0) as u64)? / 16),
        other => other.seq()?.members(),
    };
    if let Some(key) = call.call.arguments.part(0, 0, 1) {
        let own = Pass::new(call.scope);
        base = own.values(&own.next(&base), &key.node).await?;
    }
    let mut keys = KeyMap::default();
    let (numbers, firsts) = keys.add(&[base])?;
    let groups = Groups::of(&keys.find(&[pass.values(&members, &call.node_or_member(1)).await?])?, firsts.len());
    let all = call.seq().members();
    if call.has('a') {
        return numbers
            .iter()
            .map(|&group| all.take(&groups.rows_of(group as usize)).map(Val::from))
            .collect::<Result<Column>>()
            .map(Val::from);
    }
    all.take(&groups.firsts().take(&numbers.into())).map(Val::from)
}

async fn fold(call: &Invocation<'_>) -> Result<Val> {
    let (pass, members) = pass_of(call);
    let values = pass.values(&members, &call.node_or_member(0)).await?;
    let operator = match call.name() {
        "conj" => return values.flattened(call.runtime()).map(Val::from),
        "union" => Operator::Union,
        "isect" => Operator::Intersect,
        _ => Operator::Quotient,
    };
    let mut all = Val::from(values.iter().next().unwrap_or_default().members());
    for next in values.iter().skip(1) {
        all = operator.apply(&all, &next.members().into())?;
        call.runtime().breathe().await?;
    }
    Ok(all)
}

async fn merge(call: &Invocation<'_>) -> Result<Val> {
    let (order, parts): (_, Vec<Column>) =
        (SortKeys::of(call.section(0))?, call.seq().members().iter().map(|part| part.members()).collect());
    let mut keys = Vec::new();
    for part in &parts {
        let pass = Pass::new(call.scope);
        keys.push(pass.columns(&pass.next(part), &order.nodes).await?);
    }
    if parts.is_empty() {
        return Ok(Column::default().into());
    }
    Column::concat(&parts)?
        .take(&rows::merge(call.runtime(), &keys, &order.directions, call.mode("uid")?).await?)
        .map(Val::from)
}

async fn concat(call: &Invocation<'_>) -> Result<Val> {
    let separator = call.optional(0).await?.unwrap_or_else(|| Val::text(if call.has('c') { "," } else { "" }));
    print::join(call.seq().members().iter(), separator.str()?, call.has('q'))
}
