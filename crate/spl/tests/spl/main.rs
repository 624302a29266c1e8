mod cases;
mod lowering;
mod reference;
mod session;
mod spilling;
