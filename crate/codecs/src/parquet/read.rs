//! Decodes some rows of one column of one row group.

use std::io::{BufReader, Read};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_schema::{DataType, Field, Schema};
use bytes::Bytes;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::basic::Type as Stored;
use parquet::errors::ParquetError;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaDataReader, RowGroupMetaData};
use parquet::file::reader::{ChunkReader, Length};
use parquet::schema::types::SchemaDescPtr;
use quern_formats::exchange::{read_fields, write_values};
use quern_store::column::Values;
use quern_store::{Reader, Result, Writer};

use super::{compressions, schema};
use crate::boundary::Lent;
use crate::convert::{Converter, codes};
use crate::damaged;

/// The library reads page headers through this.
pub struct Onward(Lent, usize);

impl Read for Onward {
    fn read(&mut self, into: &mut [u8]) -> std::io::Result<usize> {
        let count = into.len().min(self.0.length.saturating_sub(self.1));
        if count > 0 {
            into[..count].copy_from_slice(&self.0.get_bytes(self.1 as u64, count)?);
        }
        self.1 += count;
        Ok(count)
    }
}

impl Length for Lent {
    fn len(&self) -> u64 {
        self.length as u64
    }
}

impl ChunkReader for Lent {
    type T = BufReader<Onward>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        Ok(BufReader::with_capacity(512, Onward(*self, start.try_into()?)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        // The engine's memory is read a word at a time only from a multiple of eight.
        let (mut bytes, extra) = (Vec::new(), start as usize % 8);
        self.append_to(&mut bytes, usize::try_from(start)? - extra, length + extra);
        Ok(Bytes::from(bytes).slice(extra..))
    }
}

/// Also says whether all pages are codes of a dictionary.
fn group(schema: &SchemaDescPtr, layout: &mut Reader, rows: usize) -> Result<(RowGroupMetaData, bool)> {
    let (mut leaves, mut is_coded) = (Vec::new(), false);
    for leaf in schema.columns() {
        let [start, data, length, values] = [(); 4].map(|()| layout.number().map(|number| number as i64));
        let (start, data) = (start?, data?);
        let leaf = ColumnChunkMetaData::builder(leaf.clone())
            .set_dictionary_page_offset((data > 0).then_some(start))
            .set_data_page_offset(start + data)
            .set_total_compressed_size(length?)
            .set_num_values(values?)
            .set_compression(compressions()[layout.count(usize::MAX)?].1);
        leaves.push(leaf.build().map_err(damaged)?);
        is_coded = layout.count(1)? == 1;
    }
    let group = RowGroupMetaData::builder(schema.clone()).set_num_rows(rows as i64).set_column_metadata(leaves);
    Ok((group.build().map_err(damaged)?, is_coded))
}

fn values(array: &ArrayRef, field: &Field, converter: Converter) -> Result<Values> {
    Ok(match array.as_any_dictionary_opt().map(|coded| coded.values()).filter(|values| !values.is_empty()) {
        Some(values) => {
            Values::Coded { dictionary: values.clone(), codes: codes(array), nulls: array.nulls().cloned() }
        }
        None => Values::Plain(vec![converter.convert(array, field)?.0]),
    })
}

pub fn read_column(request: &mut Reader, file: Lent, out: &mut Writer) -> Result<()> {
    let (converter, footer) = (Converter::new(&request.text()?, &read_fields(request)?), request.bytes()?);
    let (layout, first, rows) = (request.bytes()?, request.count(usize::MAX)?, request.count(usize::MAX)?);
    let (schema, mut field) = schema::for_reading(ParquetMetaDataReader::decode_schema(footer).map_err(damaged)?)?;
    let (group, is_coded) = group(&schema, &mut Reader(layout), first + rows)?;
    let is_plain_strings = matches!(field.data_type(), DataType::Utf8 | DataType::Binary)
        && schema.column(0).physical_type() == Stored::BYTE_ARRAY;
    if is_coded && is_plain_strings {
        field.set_data_type(DataType::Dictionary(Box::new(DataType::Int32), Box::new(field.data_type().clone())));
    }
    let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(vec![field.clone()])));
    let metadata = ArrowReaderMetadata::try_new(Arc::new(schema::metadata(schema, vec![group])), options);
    let mut reader = ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata.map_err(damaged)?);
    if first > 0 {
        reader = reader.with_offset(first);
    }
    let batch = reader.with_batch_size(rows).build().map_err(damaged)?.next().transpose().map_err(damaged)?;
    let batch = batch.filter(|batch| batch.num_rows() == rows).ok_or_else(|| damaged("it has too few rows"))?;
    write_values(out, &values(batch.column(0), &field, converter)?);
    Ok(())
}
