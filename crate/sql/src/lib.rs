//! Turns SQL text into the engine's plans.
