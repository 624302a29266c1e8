mod catalog;
mod operators;
mod support;
