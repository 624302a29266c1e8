//! One field of a file as a schema of its own, so that decoding it costs nothing for the others.

use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, TimeUnit};
use parquet::arrow::parquet_to_arrow_schema;
use parquet::basic::{ConvertedType, LogicalType, Type as Stored};
use parquet::file::metadata::{FileMetaData, ParquetMetaData, ParquetMetaDataWriter, RowGroupMetaData};
use parquet::schema::types::{ColumnDescPtr, SchemaDescPtr, SchemaDescriptor, Type, TypePtr};
use quern_store::{Result, bail};

use crate::convert::{INTERVAL, UUID};
use crate::damaged;

pub fn metadata(schema: SchemaDescPtr, groups: Vec<RowGroupMetaData>) -> ParquetMetaData {
    let rows = groups.iter().map(RowGroupMetaData::num_rows).sum();
    ParquetMetaData::new(FileMetaData::new(1, rows, Some("Quern".into()), None, schema, None), groups)
}

pub fn footer(metadata: &ParquetMetaData) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    ParquetMetaDataWriter::new(&mut bytes, metadata).finish().map_err(damaged)?;
    Ok(bytes)
}

pub fn alone(field: TypePtr) -> Result<SchemaDescPtr> {
    let root = Type::group_type_builder("schema").with_fields(vec![field]).build().map_err(damaged)?;
    Ok(Arc::new(SchemaDescriptor::new(Arc::new(root))))
}

fn extended(field: Field, name: &str) -> Field {
    field.with_metadata(std::collections::HashMap::from([("ARROW:extension:name".to_owned(), name.to_owned())]))
}

/// Changes the library's choice of types where that would lose something. `leaves` are in the order that they are met.
fn refined(field: &FieldRef, leaves: &mut std::slice::Iter<ColumnDescPtr>) -> Result<FieldRef> {
    let with = |ty| Field::clone(field).with_data_type(ty);
    Ok(Arc::new(match field.data_type() {
        DataType::List(item) => with(DataType::List(refined(item, leaves)?)),
        DataType::Map(entries, is_sorted) => with(DataType::Map(refined(entries, leaves)?, *is_sorted)),
        DataType::Struct(members) => {
            with(DataType::Struct(members.iter().map(|member| refined(member, leaves)).collect::<Result<_>>()?))
        }
        DataType::Interval(_) => bail!(Unsupported, "an interval inside a list or a record cannot be read"),
        _ => match leaves.next() {
            // In nanoseconds these would end in 2262.
            Some(leaf) if leaf.physical_type() == Stored::INT96 => {
                with(DataType::Timestamp(TimeUnit::Microsecond, None))
            }
            Some(leaf) if leaf.converted_type() == ConvertedType::ENUM => with(DataType::Utf8),
            Some(leaf) if leaf.logical_type_ref() == Some(&LogicalType::Uuid) => extended(Field::clone(field), UUID),
            _ => Field::clone(field),
        },
    }))
}

/// The schema to give the library, and the field to ask it for.
pub fn for_reading(mut schema: SchemaDescPtr) -> Result<(SchemaDescPtr, Field)> {
    let own = schema.root_schema().get_fields()[0].clone();
    let is_interval = own.is_primitive() && own.get_basic_info().converted_type() == ConvertedType::INTERVAL;
    if is_interval {
        let bytes = Type::primitive_type_builder(own.name(), Stored::FIXED_LEN_BYTE_ARRAY).with_length(12);
        schema = alone(Arc::new(bytes.with_repetition(own.get_basic_info().repetition()).build().map_err(damaged)?))?;
    }
    let chosen = parquet_to_arrow_schema(&schema, None).map_err(damaged)?;
    let chosen = chosen.fields().first().ok_or_else(|| damaged("a record has no fields"))?;
    let field = Arc::unwrap_or_clone(refined(chosen, &mut schema.columns().iter())?);
    Ok((schema, if is_interval { extended(field, INTERVAL) } else { field }))
}
