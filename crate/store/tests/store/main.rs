mod columns;
mod samples;
mod table_file;
