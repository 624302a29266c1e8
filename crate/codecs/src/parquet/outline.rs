//! Turns a footer into Quern's types, and the place and the bounds of each column of each row group.

use arrow_array::ArrayRef;
use arrow_schema::{DataType, Field as ArrowField};
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::basic::{ColumnOrder, Encoding, SortOrder, Type as Stored};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataReader};
use quern_formats::exchange::{Cell, Group, Outline, read_fields};
use quern_store::column::Summary;
use quern_store::{Field, Reader, Result, Type, Value, Writer, bail, error};

use super::{compressions, schema};
use crate::convert::{Converter, Nanos};
use crate::{column_names, damaged};

/// The least and the greatest value in each row group, if the file has them in an order that is known.
fn bounds(file: &ParquetMetaData, leaf: usize, field: &ArrowField, mut converter: Converter) -> Option<[ArrayRef; 2]> {
    let about = file.file_metadata();
    let column = about.schema_descr().column(leaf);
    let is_number =
        !matches!(column.physical_type(), Stored::BYTE_ARRAY | Stored::FIXED_LEN_BYTE_ARRAY | Stored::INT96);
    let is_ordered = match about.column_order(leaf) {
        ColumnOrder::TYPE_DEFINED_ORDER(order) => {
            order != SortOrder::UNDEFINED && column.physical_type() != Stored::INT96
        }
        // Old writers compared everything as signed.
        ColumnOrder::UNDEFINED => is_number && column.sort_order() != SortOrder::UNSIGNED,
        _ => false,
    };
    // Decimals that are read as text sort in another way.
    let is_long = matches!(field.data_type(), DataType::Decimal256(..));
    let statistics = StatisticsConverter::from_column_index(leaf, field, about.schema_descr()).ok()?;
    if converter.nanos == Nanos::Exact {
        converter.nanos = Nanos::Cut;
    }
    let convert = |values: ArrayRef| Some(converter.convert(&values, field).ok()?.0);
    (is_ordered && !is_long).then_some(())?;
    Some([
        convert(statistics.row_group_mins(file.row_groups()).ok()?)?,
        convert(statistics.row_group_maxes(file.row_groups()).ok()?)?,
    ])
}

/// For a column that is not nested.
fn summary(chunk: &ColumnChunkMetaData, ty: Type, bounds: Option<[Value; 2]>) -> Option<Summary> {
    let statistics = chunk.statistics();
    let nulls = if chunk.column_descr().max_def_level() == 0 {
        Some(0)
    } else {
        statistics.and_then(|own| own.null_count_opt())
    };
    if nulls == Some(chunk.num_values() as u64) {
        return None;
    }
    let open = Summary::open(ty.physical(), nulls.unwrap_or(1));
    let is_signed = chunk.column_descr().sort_order() == SortOrder::SIGNED
        && matches!(chunk.column_type(), Stored::INT32 | Stored::INT64 | Stored::FLOAT | Stored::DOUBLE);
    let is_known = |value: &Value| !value.is_null() && !matches!(value, Value::Float(value) if value.is_nan());
    Some(match (bounds, statistics) {
        (Some([min, max]), Some(own))
            if is_known(&min) && is_known(&max) && (is_signed || !own.is_min_max_deprecated()) =>
        {
            // The bounds leave NaN out, and here it is the greatest of all.
            let max = if ty == Type::Double && own.nan_count_opt() != Some(0) { Value::Null } else { max };
            Summary { min, max, ..open }
        }
        _ => open,
    })
}

/// Where a column's pages begin, and whether with a dictionary.
fn start(chunk: &ColumnChunkMetaData) -> (i64, bool) {
    match chunk.dictionary_page_offset() {
        Some(offset) if offset > 0 && (offset < chunk.data_page_offset() || chunk.data_page_offset() == 0) => {
            (offset, true)
        }
        _ => (chunk.data_page_offset(), false),
    }
}

/// `read_column` reads the layout.
fn cell(leaves: &[ColumnChunkMetaData], summary: Option<Summary>) -> Result<Cell> {
    let place = |leaf: &ColumnChunkMetaData| {
        let start = u64::try_from(start(leaf).0).ok()?;
        Some(start..start + u64::try_from(leaf.compressed_size()).ok()?)
    };
    let places =
        leaves.iter().map(place).collect::<Option<Vec<_>>>().ok_or_else(|| damaged("its place is negative"))?;
    let first = places.iter().map(|place| place.start).min().unwrap_or(0);
    let mut layout = Writer::default();
    for (leaf, place) in leaves.iter().zip(&places) {
        let compression =
            compressions().iter().position(|(_, known)| *known == leaf.compression()).ok_or_else(|| {
                error!(
                    Unsupported,
                    "it is compressed with {}; save it with snappy, zstd, gzip or LZ4",
                    leaf.compression_codec()
                )
            })?;
        if leaf.file_path().is_some_and(|path| !path.is_empty()) {
            bail!(Unsupported, "its values are in another file; read that one");
        }
        let is_coded = |encoding: Encoding| matches!(encoding, Encoding::RLE_DICTIONARY | Encoding::PLAIN_DICTIONARY);
        let is_all_coded = match leaf.page_encoding_stats_mask() {
            Some(used) => used.encodings().all(is_coded),
            None => leaf.encodings().any(is_coded),
        };
        let data = if start(leaf).1 { (leaf.data_page_offset() - start(leaf).0).max(1) as u64 } else { 0 };
        let numbers =
            [place.start - first, data, place.end - place.start, leaf.num_values() as u64, compression as u64];
        numbers.into_iter().chain([is_all_coded.into()]).for_each(|number| layout.number(number));
    }
    Ok(Cell { place: first..places.iter().map(|place| place.end).max().unwrap_or(0), layout: layout.0, summary })
}

pub fn outline(request: &mut Reader, footer: &mut [u8]) -> Result<Outline> {
    super::dremio::hide_lists(footer);
    let types = read_fields(request)?;
    let file =
        ParquetMetaDataReader::decode_metadata(footer).map_err(|cause| damaged(cause).context("in its footer"))?;
    let own = file.file_metadata().schema().get_fields();
    let mut outline = Outline { fields: Vec::new(), schemas: Vec::new(), groups: Vec::new() };
    for group in file.row_groups() {
        let rows = u64::try_from(group.num_rows()).map_err(|_| damaged("a count of rows is negative"))?;
        outline.groups.push(Group { rows, plain_bytes: group.total_byte_size().max(0) as u64, cells: Vec::new() });
    }
    let mut next_leaf = 0;
    for (own, name) in own.iter().zip(column_names(own.iter().map(|field| field.name()))?) {
        let mut add = || {
            let (alone, converter) = (schema::alone(own.clone())?, Converter::new(&name, &types));
            let leaves = next_leaf..next_leaf + alone.num_columns();
            next_leaf = leaves.end;
            let field = schema::for_reading(alone.clone())?.1;
            let ty = converter.ty(&field)?;
            let bounds = if ty == Type::Any { None } else { bounds(&file, leaves.start, &field, converter) };
            for (number, (group, stored)) in outline.groups.iter_mut().zip(file.row_groups()).enumerate() {
                let leaves = &stored.columns()[leaves.clone()];
                let summary = match ty {
                    Type::Any => Some(Summary::open(ty.physical(), 1)),
                    _ if leaves[0].num_values() != stored.num_rows() => return Err(damaged("its rows do not add up")),
                    _ => summary(
                        &leaves[0],
                        ty,
                        bounds.as_ref().map(|ends| ends.each_ref().map(|end| Value::at(end, number))),
                    ),
                };
                group.cells.push(cell(leaves, summary)?);
            }
            outline.schemas.push(schema::footer(&schema::metadata(alone, Vec::new()))?);
            outline.fields.push(Field::new(&name, ty));
            Ok(())
        };
        add().map_err(|error| error.context(format_args!("column \"{name}\"")))?;
    }
    Ok(outline)
}
