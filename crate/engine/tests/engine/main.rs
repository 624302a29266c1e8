mod catalog;
mod crashes;
mod disk;
mod operators;
mod support;
