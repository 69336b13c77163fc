//! Applies change events to Paimon tables exactly once.
